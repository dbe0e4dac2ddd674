package group

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
)

var outsider = JoinResult{Generation: -1}

// hold commits for group g in a producer's transaction.
func (f *fixture) hold(producer int64, m JoinResult, offsets ...Offset) error {
	refused, err := f.Commit(f.t.Context(), "g", CommitRequest{
		Identity: Identity{MemberID: m.MemberID}, Generation: m.Generation, RetentionMs: -1, Offsets: offsets, Transaction: &Transaction{ProducerID: producer},
	})
	return errors.Join(append(refused, err)...)
}

func (f *fixture) mark(producer int64, commit bool) error {
	return <-f.EndTransaction(f.t.Context(), 0, batch.Marker{ProducerID: producer, Commit: commit}, false)
}

// wantStable checks what a stable fetch says of group g in a partition of t.
func (f *fixture) wantStable(partition int32, want int64, wantErr error) {
	f.t.Helper()
	found, err := f.Offsets(f.t.Context(), "g", []TopicPartition{{Topic: "t", Partition: partition}}, Fetch{Stable: true})
	f.want(err, nil)
	if f.want(found[0].Err, wantErr); found[0].Offset != want {
		f.t.Fatalf("the stable offset is %d, want %d", found[0].Offset, want)
	}
}

func TestATransactionsOffsetsAppearOnlyWhenItCommits(t *testing.T) {
	for commit, want := range map[bool]int64{false: 1, true: 2} {
		run(t, Config{}, func(f *fixture) {
			f.want(f.commit("g", f.at("t", 0, 1), f.at("t", 1, 1)), nil)
			f.want(f.hold(7, outsider, f.at("t", 0, 2)), nil)
			f.want(f.mark(8, true), nil)
			for range 2 {
				f.wantOffset("g", "t", 1)
				f.wantStable(0, -1, kerr.UnstableOffsetCommit)
				f.wantStable(1, 1, nil)
				f.reload()
			}
			f.want(f.mark(7, commit), nil)
			f.want(f.mark(7, !commit), nil) // which finds nothing left
			for range 2 {
				f.wantStable(0, want, nil)
				f.reload()
			}
		})
	}
}

func TestOffsetsAreUnstableFromTheirAppendUntilTheirMarkerIsReplicated(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.log.set(faults{holdReceipts: true})
		for _, write := range []func() error{func() error { return f.hold(7, outsider, f.at("t", 0, 2)) }, func() error { return f.mark(7, true) }} {
			answer := waiting(f, write)
			f.wantStable(0, -1, kerr.UnstableOffsetCommit)
			f.wantOffset("g", "t", -1)
			f.log.release(nil)
			f.want(<-answer, nil)
		}
		f.wantStable(0, 2, nil)
	})
}

func TestNoRefusedOrDoubtedOffsetOutlastsTheMarker(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		oversized := f.at("t", 1, 2)
		oversized.Metadata = strings.Repeat("x", 4097)
		f.want(f.hold(7, outsider, f.at("t", 0, 2), oversized), kerr.OffsetMetadataTooLarge)
		f.wantStable(1, -1, nil)
		f.log.set(faults{refuse: kerr.NotEnoughReplicas})
		f.want(f.hold(7, outsider, f.at("t", 2, 2)), kerr.CoordinatorNotAvailable)
		f.wantStable(2, -1, nil)
		f.log.set(faults{holdReceipts: true})
		f.want(f.hold(7, outsider, f.at("t", 3, 2)), kerr.CoordinatorNotAvailable)
		f.wantStable(3, -1, kerr.UnstableOffsetCommit)
		f.log.set(faults{})
		f.want(f.mark(7, false), nil)
		for partition := range int32(4) {
			f.wantStable(partition, -1, nil)
		}
	})
}

func TestAMemberOfAnEarlierGenerationCannotCommitInATransaction(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		zombie := f.stableMember("g", session)
		f.want(f.hold(7, zombie, f.at("t", 0, 1)), nil)
		pass(session + 1)
		successor := f.stableMember("g", session)
		f.want(f.hold(7, zombie, f.at("t", 0, 2)), kerr.UnknownMemberID)
		f.want(f.hold(8, JoinResult{MemberID: successor.MemberID, Generation: zombie.Generation}, f.at("t", 0, 3)), kerr.IllegalGeneration)
		f.wantStable(0, -1, kerr.UnstableOffsetCommit)
		f.want(f.mark(7, true), nil)
		f.wantStable(0, 1, nil)
	})
}

// compactOffsets drops each batch that a later committed one overrules. All must be for one key, and none open.
func (l *fakeLog) compactOffsets(aborted map[int64]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var kept []batch.Batch
	overruled := false
	for i := len(l.batches) - 1; i >= 0; i-- {
		if b := l.batches[i]; b.Control() || !overruled && !aborted[b.ProducerID()] {
			kept, overruled = append([]batch.Batch{b}, kept...), overruled || !b.Control()
		}
	}
	l.batches = kept
}

func TestTheLaterCommitInTheLogWinsWhicheverTransactionEndsFirst(t *testing.T) {
	// A letter commits: p plainly, and a or b in a transaction, which its capital commits and its digit aborts. The
	// offsets go down, so that the larger never wins by chance.
	for script, winner := range map[string]rune{
		"apA": 'p', "paA": 'a', "aAp": 'p', "pa1": 'p', "abAB": 'b', "abBA": 'b', "abA2": 'a', "ab2A": 'a', "apbAB": 'b', "apb2A": 'p', "abaAB": 'a',
	} {
		t.Run(script, func(t *testing.T) {
			run(t, Config{}, func(f *fixture) {
				aborted := map[int64]bool{}
				for i, letter := range script {
					switch offset := f.at("t", 0, int64(100-i)); letter {
					case 'p':
						f.want(f.commit("g", offset), nil)
					case 'a', 'b':
						f.want(f.hold(int64(letter-'a'), outsider, offset), nil)
					case 'A', 'B':
						f.want(f.mark(int64(letter-'A'), true), nil)
					default:
						aborted[int64(letter-'1')] = true
						f.want(f.mark(int64(letter-'1'), false), nil)
					}
				}
				want := int64(100 - strings.LastIndexByte(script, byte(winner)))
				f.wantStable(0, want, nil)
				f.reload()
				f.wantStable(0, want, nil)
				f.log.compactOffsets(aborted)
				f.reload()
				f.wantStable(0, want, nil)
			})
		})
	}
}

func TestAnOpenTransactionKeepsItsOffsetsAndTheirGroupFromExpiring(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.want(f.commit("g", f.at("t", 0, 1)), nil)
		pass(retention - checkInterval/2)
		f.want(f.hold(7, outsider, f.at("t", 0, 2), f.at("t", 1, 2)), nil)
		pass(2 * checkInterval)
		f.want(f.mark(7, true), nil)
		f.wantStable(0, 2, nil)
		f.wantStable(1, 2, nil)
	})
}

func TestACommitDoesNotBringBackWhatWasDeletedMeanwhile(t *testing.T) {
	for name, remove := range map[string]func(*fixture){
		"group": func(f *fixture) { f.want(f.Delete(f.t.Context(), []string{"g"})[0], nil) },
		"topic": func(f *fixture) { f.change(deleteT, createT) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, Config{}, func(f *fixture) {
				f.want(f.hold(7, outsider, f.at("t", 0, 2)), nil)
				remove(f)
				f.want(f.mark(7, true), nil)
				for range 2 {
					f.wantStable(0, -1, nil)
					f.reload()
				}
			})
		})
	}
}
