//go:build compat

// Package parity sends the same requests to Klamm and to the real Kafka, and compares the responses field by field.
//
// A scenario is an ordinary test, with one file for each family of APIs. It is written as if for Kafka alone: it sees
// Kafka's responses, and the ids that it takes from them are exchanged for Klamm's on the way there.
//
//	s := begin(t)
//	orders := s.topic("orders", 1)
//	for range s.versions(kmsg.Produce) {
//		s.send(produce(orders, 7, records("a"))) // no such partition
//	}
//
// Any mismatch fails, unless differences.go lists it and the scenario expects it there, with s.differing.
//
// Once Klamm advertises a new API, a run fails until a scenario sends it at every version. The comparison needs no
// code for it, unless it has a new kind of id (ids.go), of list element or of varying value (view.go), or changes
// Kafka's metadata (settle.go). Add it to a table of steps too, for the random sequences.
package parity
