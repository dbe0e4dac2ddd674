package batch

// skim is the fast way to read a record, for one that is well-formed, wholly at the front of chunk, and has no varint
// above 4 bytes. It returns the record's size, or 0 to leave it to the cursor, which reads anything and names faults.
func (o *outline) skim(chunk []byte) int {
	length, start := shortVarint(chunk, 0)
	if length < 0 || length > len(chunk)-start {
		return 0
	}
	record := chunk[:start+length]
	timestampDelta, at := shortVarint(record, start+1) // after the attributes
	offsetDelta, at := shortVarint(record, at)
	keySize, keyAt := shortVarint(record, at)
	valueSize, valueAt := shortVarint(record, keyAt+max(keySize, 0))
	headers, at := shortVarint(record, valueAt+max(valueSize, 0))
	for ; headers > 0 && at < len(record); headers-- {
		size, next := shortVarint(record, at)
		if size < 0 {
			return 0
		}
		size, next = shortVarint(record, next+size)
		at = next + max(size, 0)
	}
	if headers != 0 || at != len(record) {
		return 0
	}
	o.timestampDelta, o.offsetDelta = int64(timestampDelta), int32(offsetDelta)
	o.key = span{int32(keyAt), int32(keySize)}
	o.value = span{int32(valueAt), int32(valueSize)}
	return len(record) // known sooner than at, so the processor starts on the next record meanwhile
}

// shortVarint returns the varint at a position, and the position after it. On failure that lies beyond b, so that
// every later read fails too.
func shortVarint(b []byte, at int) (value, next int) {
	for shift := 0; shift < 28 && uint(at) < uint(len(b)); shift += 7 {
		c := int(b[at])
		at++
		value |= c & 0x7f << (shift & 31)
		if c < 0x80 {
			return value>>1 ^ -(value & 1), at
		}
	}
	return 0, len(b) + 1
}
