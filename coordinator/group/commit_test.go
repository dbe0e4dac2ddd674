package group

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestCommitIsAcknowledgedAndVisibleOnlyOnceReplicated(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.want(f.commit("g", f.at("t", 0, 1)), nil)
		f.log.set(faults{holdReceipts: true})
		answer := waiting(f, func() error { return f.commit("g", f.at("t", 0, 2)) })
		f.wantOffset("g", "t", 1)
		f.log.release(nil)
		f.want(<-answer, nil)
		f.wantOffset("g", "t", 2)
	})
}

func TestLaterLogPositionWinsOverLargerOffsetAndEarlierReceipt(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.log.set(faults{holdReceipts: true})
		first := waiting(f, func() error { return f.commit("g", f.at("t", 0, 100)) })
		f.log.set(faults{})
		rewind := waiting(f, func() error { return f.commit("g", f.at("t", 0, 7)) })
		f.wantOffset("g", "t", -1)
		f.log.release(nil)
		f.want(errors.Join(<-first, <-rewind), nil)
		f.wantOffset("g", "t", 7)
		f.reload()
		f.wantOffset("g", "t", 7)
	})
}

func TestTimedOutCommitAppearsOnceALaterWriteProvesItReplicated(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.log.set(faults{holdReceipts: true})
		start := time.Now()
		f.want(f.commit("g", f.at("t", 0, 5)), kerr.CoordinatorNotAvailable)
		if waited := time.Since(start); waited != commitTimeout {
			f.t.Errorf("waited %v, want %v", waited, commitTimeout)
		}
		f.wantOffset("g", "t", -1)

		f.log.set(faults{})
		f.want(f.commit("other", f.at("t", 0, 1)), nil)
		f.wantOffset("g", "t", 5)
		f.reload()
		f.wantOffset("g", "t", 5)
	})
}

func TestPartitionErrorsBecomeCoordinatorErrors(t *testing.T) {
	for cause, want := range map[*kerr.Error]*kerr.Error{
		kerr.NotEnoughReplicas:            kerr.CoordinatorNotAvailable,
		kerr.NotEnoughReplicasAfterAppend: kerr.CoordinatorNotAvailable,
		kerr.UnknownTopicOrPartition:      kerr.CoordinatorNotAvailable,
		kerr.NotLeaderForPartition:        kerr.NotCoordinator,
		kerr.KafkaStorageError:            kerr.NotCoordinator,
		kerr.MessageTooLarge:              kerr.UnknownServerError,
	} {
		run(t, Config{}, func(f *fixture) {
			f.want(f.commit("g", f.at("t", 0, 1)), nil)
			f.log.set(faults{refuse: cause})
			refused := f.commit("g", f.at("t", 0, 2))
			f.log.set(faults{holdReceipts: true})
			answer := waiting(f, func() error { return f.commit("g", f.at("t", 0, 3)) })
			f.log.release(cause)
			for _, err := range []error{refused, <-answer} {
				if got, _ := errors.AsType[*kerr.Error](err); got != want {
					f.t.Errorf("%s became %v, want %s", cause.Message, got, want.Message)
				}
			}
			f.wantOffset("g", "t", 1)
		})
	}
}

func TestZombieCannotOverwriteItsSuccessor(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		zombie := f.stableMember("g", session)
		pass(session)
		successor := f.stableMember("g", session)
		f.want(f.commitAs("g", successor, f.at("t", 0, 9)), nil)

		f.want(f.commitAs("g", zombie, f.at("t", 0, 1)), kerr.UnknownMemberID)
		f.want(f.commitAs("g", JoinResult{MemberID: successor.MemberID, Generation: zombie.Generation}, f.at("t", 0, 1)), kerr.IllegalGeneration)
		f.want(f.commit("g", f.at("t", 0, 1)), kerr.UnknownMemberID)
		f.wantOffset("g", "t", 9)
	})
}

func TestOversizedMetadataRefusesItsPartitionAlone(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		fits, large := f.at("t", 0, 1), f.at("u", 0, 1)
		fits.Metadata, large.Metadata = strings.Repeat("é", 4096), strings.Repeat("😀", 2049)
		f.want(f.commit("g", large, fits), kerr.OffsetMetadataTooLarge)
		f.wantOffset("g", "t", 1)
		f.wantOffset("g", "u", -1)
	})
}

func BenchmarkCommit(b *testing.B) {
	f := newFixture(b, Config{})
	offset := f.at("t", 0, 1)
	for b.Loop() {
		if err := f.commit("g", offset); err != nil {
			b.Fatal(err)
		}
		f.log.batches = f.log.batches[:0]
	}
}

func TestMemoryEqualsTheLogAfterConcurrentCommitsWithSlowAndFailingReceipts(t *testing.T) {
	for seed := range uint64(20) {
		run(t, Config{}, func(f *fixture) {
			random := rand.New(rand.NewPCG(seed, 0))
			f.log.set(faults{holdReceipts: true})
			var clients sync.WaitGroup
			for range 200 {
				offset := f.at("t", random.Int32N(20), random.Int64N(1000))
				clients.Go(func() { _ = f.commit("g", offset) })
				synctest.Wait()
				switch n := random.IntN(100); {
				case n < 70:
					f.log.release(nil)
				case n < 85:
					f.log.release(kerr.NotEnoughReplicasAfterAppend)
				case n < 98:
					pass(time.Second)
				default:
					f.change(deleteT, createT)
				}
			}
			clients.Wait()
			pass(commitTimeout)
			f.log.set(faults{})
			f.want(f.commit("g", f.at("u", 0, 1)), nil)

			live, _ := f.AllOffsets(f.t.Context(), "g", Fetch{})
			f.reload()
			if loaded, err := f.AllOffsets(f.t.Context(), "g", Fetch{}); err != nil || !slices.Equal(live, loaded) {
				f.t.Fatalf("seed %d: memory had %v, but the log has %v (error %v)", seed, live, loaded, err)
			}
		})
	}
}
