package fetchsession

// Skip takes the place of Finish for a request that reads nothing. Its partitions stay due for the next one.
func (s *Session) Skip() (id int32) { return s.cache.release(s) }
