package batch_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
	"github.com/klamm/klamm/internal/errcode"
)

// FuzzAdmit holds that a refusal changes nothing, and that whatever is admitted can be read back.
func FuzzAdmit(f *testing.F) {
	for _, c := range batchtest.Cases(now) {
		f.Add(c.Data, false)
		f.Add(c.Data, true)
	}
	f.Fuzz(func(t *testing.T, sent []byte, seal bool) {
		sent = slices.Clone(sent)
		if seal && len(sent) >= batch.HeaderSize {
			batchtest.Seal(sent) // or hardly any mutation gets past the CRC
		}
		data := slices.Clone(sent)
		b, err := batch.Admit(data, inflatingTo(10*mib), now)
		if err != nil {
			if kerr.IsRetriable(err) && errcode.Of(err) != kerr.CorruptMessage.Code {
				t.Errorf("invites a retry with %v", err)
			}
			if !bytes.Equal(data, sent) {
				t.Error("the refused data was changed")
			}
			return
		}
		all := records(t, b)
		if !b.ValidCRC() || b.Control() || int64(len(all)) != b.LastOffset()+1 {
			t.Fatalf("admitted %x, with %d records", []byte(b), len(all))
		}
		for i, r := range all {
			if r.Offset != int64(i) || r.Timestamp > b.MaxTimestamp() && !batch.Batch(sent).LogAppendTime() {
				t.Fatalf("record %d has offset %d and timestamp %d, in a batch up to %d", i, r.Offset, r.Timestamp, b.MaxTimestamp())
			}
		}
	})
}
