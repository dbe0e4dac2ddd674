// Package defences shows that the checks can fail. Its test breaks one of the broker's defences at a time, in an
// overlay that leaves the sources as they are, and expects a check to notice. It carries the build tags compat and
// slow; see docs/testing.md.
package defences
