package history

// checkAudits holds each final reading against all that must be stored.
func (c *checker) checkAudits() {
	audits := map[string]map[*record]bool{}
	for _, e := range c.events {
		if e.Kind != Audit {
			continue
		}
		if audits[e.Client] == nil {
			audits[e.Client] = map[*record]bool{}
		}
		if r := c.records[name{e.Topic, e.ID}]; r != nil {
			audits[e.Client][r] = true
		}
	}
	if len(audits) == 0 {
		c.report(Lost, "no final reading found a record")
	}
	for auditor, found := range audits {
		c.checkWhole(auditor, found)
		c.checkLatest(auditor, found)
	}
}

func (c *checker) checkWhole(auditor string, found map[*record]bool) {
	visible := map[string]bool{}
	for r := range found {
		visible[r.sent.Txn] = r.sent.Txn != ""
	}
	for _, r := range c.inOrder {
		switch {
		case !r.stored || found[r] || c.Compacted[r.topic]:
		case visible[r.sent.Txn] && r.topic == r.sent.Topic:
			c.report(Torn, "%s found some of %s, and not %s in %s", auditor, r.sent.Txn, r.id, r.topic)
		default:
			c.report(Lost, "%s did not find %s in %s, last seen at %v", auditor, r.id, r.topic, r.at)
		}
	}
}

// checkLatest is for compacted topics, in which each key has one writer and one partition.
func (c *checker) checkLatest(auditor string, found map[*record]bool) {
	type key struct{ topic, key string }
	type state struct {
		want, got  *record
		mayBeEmpty bool
	}
	asked := map[string]bool{"": true}
	for _, e := range c.events {
		if e.Kind == Commit {
			asked[e.Txn] = true
		}
	}
	keys := map[key]state{}
	for _, r := range c.inOrder {
		if !c.Compacted[r.topic] {
			continue
		}
		k := key{r.topic, r.sent.Key}
		s := keys[k]
		if r.stored {
			s.want, s.mayBeEmpty = r, r.sent.Tombstone
		} else if r.sent.Tombstone && asked[r.sent.Txn] {
			s.mayBeEmpty = true // it may have been stored, and be gone by now
		}
		if found[r] {
			s.got = r
		}
		keys[k] = s
	}
	for k, s := range keys {
		switch {
		case s.want == nil || s.got == s.want || s.got == nil && s.mayBeEmpty:
		case s.got == nil:
			c.report(Lost, "%s found nothing of key %s in %s, want %s at %v", auditor, k.key, k.topic, s.want.id, s.want.at)
		default:
			c.report(Lost, "%s found key %s in %s to end with %s at %v, want %s at %v", auditor, k.key, k.topic, s.got.id, s.got.at, s.want.id, s.want.at)
		}
	}
}
