//go:build unix

package buffer

import "syscall"

// mapMemory returns nil if the system refuses.
func mapMemory(size int) []byte {
	memory, _ := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	return memory
}

func unmapMemory(memory []byte) {
	_ = syscall.Munmap(memory) // fails only for what Mmap did not return
}
