//go:build compat

package zookeeper

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// BenchmarkCommit rewrites one page of a topic. Commits are serial by nature, so one writer has the whole rate.
func BenchmarkCommit(b *testing.B) {
	for _, size := range []int{200, 64 << 10} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			s, page := open(b, shared+newChroot()), put("brokers/topics/orders/0", strings.Repeat("x", size))
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				commit(b, s, int64(len(took)+1), page)
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(float64(len(took))/b.Elapsed().Seconds(), "commits/s")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}

// BenchmarkFullLoad reads 10,000 topics of one page each, as a broker does when it starts.
func BenchmarkFullLoad(b *testing.B) {
	s := open(b, shared+newChroot())
	for revision := range int64(50) {
		var documents []metadata.Document
		for i := range 200 {
			topic := fmt.Sprintf("brokers/topics/%02d-%03d", revision, i)
			documents = append(documents, put(topic, strings.Repeat("x", 100)), put(topic+"/0", strings.Repeat("x", 100)))
		}
		commit(b, s, revision+1, documents...)
	}
	pruneAll(b, s)
	for b.Loop() {
		_, err := s.Since(b.Context(), 0)
		must(b, err)
	}
}
