//go:build !unix

package buffer

func mapMemory(int) []byte { return nil }

func unmapMemory([]byte) {}
