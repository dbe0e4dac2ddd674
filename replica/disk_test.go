package replica

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/metadata"
)

// cutPower restarts the broker on what its disk had synced, and on whatever else the seed lets through.
func (b *testBroker) cutPower(seed uint64) {
	b.t.Helper()
	after := b.disk.PowerCut(seed)
	b.manager.Close()
	b.must(b.dir.Abandon())
	b.disk = after
	b.start()
}

func TestWhatAFollowerCutStaysCutAfterAPowerCut(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	b1.produce("a")
	b1.replicateTo(b2)
	for seed := range uint64(8) {
		r.elect(1, 1, 2)
		b1.produce("x")
		b1.stop() // which syncs it
		r.elect(2, 1, 2)
		b1.start()
		b1.fetchFrom(b2)
		b1.cutPower(seed)
		b1.expectLog("a")
	}
}

func TestFollowerSyncsAsTheTopicDemandsBeforeItFetchesAgain(t *testing.T) {
	_, b1, b2, _ := newRig(t, "flush.messages", "1")
	for i, letter := range "abcdefgh" {
		b1.produce(string(letter))
		b2.fetchFrom(b1)
		b2.cutPower(uint64(i))
	}
	b2.expectLog("abcdefgh")
}

func TestReplicaWhoseDiskFailsAsksToLeaveTheISR(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	b1.produce("a")
	asked := b2.ask(b1)
	answer := b1.answer(b2, asked)
	for b, write := range map[*testBroker]func() error{
		b1: func() error { _, err := b1.send(batch.Builder{}, "b", true); return err },
		b2: func() error { return b2.replica().take(asked, answer, time.Now()) },
	} {
		b.disk.SetHook(func(disktest.Call) error { return errors.New("input/output error") })
		r.expect(write(), kerr.KafkaStorageError)
		b.disk.SetHook(nil)
		r.await("the report", func() bool { return b.hasReported(metadata.ReportFailure) })
	}
	if _, _, follows := b2.replica().wanted(1, time.Now()); follows {
		t.Error("the follower still fetches, and so could join again")
	}
}

func TestDamageIsReportedBeforeStartReturnsAndKeptUntilThereIsALeader(t *testing.T) {
	r, b1, b2, _ := newRig(t)
	b1.produce("ab")
	b1.replicateTo(b2)
	b1.stop()
	const segment = "data/t-0/00000000000000000000.log"
	b1.disk.Tamper(segment, []byte("short"))
	r.change(func(p *metadata.Partition) {
		p.Leader, p.LeaderEpoch, p.ISR, p.Eligible = metadata.NoBroker, 1, nil, []int32{1, 2}
	})
	if b1.start(); !b1.hasReported(metadata.ReportDamage) {
		t.Fatal("it could be elected")
	}
	r.change(func(p *metadata.Partition) { p.Eligible, p.Damaged = []int32{2}, []int32{1} })
	if got := b1.disk.Files()[segment]; string(got) != "short" {
		t.Fatalf("the segment holds %q", got)
	}
	r.elect(2, 2)
	r.await("the report", func() bool { return b1.hasReported(metadata.ReportSetAside) })
	r.change(func(p *metadata.Partition) { p.Damaged = nil })
	b2.replicateTo(b1)
	b1.expectLog("ab")
}

func TestLastKnownReplicaReportsItsLogEndAndThenThatItHasWaited(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	r.elect(1, 1, 2, 3)
	b1.produce("ab")
	b1.replicateTo(b2, b3)
	r.change(func(p *metadata.Partition) {
		p.Leader, p.LeaderEpoch, p.ISR, p.LastKnown = metadata.NoBroker, 2, nil, []int32{1, 2}
	})
	want := metadata.LogEnd{Position: metadata.Position{Epoch: 1, Offset: 2}, Waited: true}
	r.await("the report", func() bool {
		return b2.hasReport(func(r metadata.Report) bool { return r.Kind == metadata.ReportEnd && r.End == want })
	})
	if b3.hasReported(metadata.ReportEnd) {
		t.Error("a replica that cannot be elected stands for election")
	}
}

// rot flips a bit of the log's last value.
func (b *testBroker) rot() {
	const segment = "data/t-0/00000000000000000000.log"
	content := b.disk.Files()[segment]
	content[len(content)-2] ^= 1
	b.disk.Tamper(segment, content)
}

func TestLeaderFindsRotInWhatAFollowerOutsideTheISRAsksFor(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	r.setISR(1, 2)
	b1.produce("ab")
	b1.replicateTo(b2)
	b1.rot()
	r.expect(b1.answer(b3, b3.ask(b1)).Err, kerr.KafkaStorageError)
	r.await("the report", func() bool { return b1.hasReported(metadata.ReportDamage) })
}

func TestFollowerInTheISRNeverCopiesAnOffsetThatHasRotted(t *testing.T) {
	t.Run("the leader checks the first records of its epoch", func(t *testing.T) {
		r, b1, b2, _ := newRig(t)
		b1.produce("abc")
		const segment = "data/t-0/00000000000000000000.log"
		content := b1.disk.Files()[segment]
		batch.Batch(content[len(content)/3:]).SetBaseOffset(2) // that of the second batch
		b1.disk.Tamper(segment, content)
		r.expect(b1.answer(b2, b2.ask(b1)).Err, kerr.KafkaStorageError)
	})
	t.Run("the follower checks the later ones", func(t *testing.T) {
		r, b1, b2, _ := newRig(t)
		b1.produce("a")
		b1.replicateTo(b2)
		b1.produce("b")
		asked := b2.ask(b1)
		answer := b1.answer(b2, asked)
		batch.Batch(answer.Records).SetBaseOffset(2)
		r.expect(b2.replica().take(asked, answer, time.Now()), kerr.CorruptMessage)
		b2.expectLog("a")
	})
}

func TestLeaderFindsRotThatAConsumerAsksForAgainIfAnotherCanLead(t *testing.T) {
	r, b1, b2, b3 := newRig(t)
	b1.produce("a")
	b1.replicateTo(b2, b3)
	b1.rot()
	r.setISR(1)
	b1.expectVisible("`") // the consumer checks the CRC
	b1.expectVisible("`")
	r.setISR(1, 2)
	_, err := b1.consume()
	r.expect(err, kerr.KafkaStorageError)
	r.await("the report", func() bool { return b1.hasReported(metadata.ReportDamage) })
}

// restartUnreadable starts the broker on a disk that fails to list the partition's folder.
func (b *testBroker) restartUnreadable() {
	b.stop()
	b.disk.SetHook(func(call disktest.Call) error {
		if call.Op == disktest.List && strings.Contains(call.Path, "t-0") {
			return errors.New("input/output error")
		}
		return nil
	})
	b.start()
}

func TestLastReplicaInSyncAsksToGiveWayIfItCannotOpenItsLog(t *testing.T) {
	r, b1, _, _ := newRig(t)
	b1.produce("a")
	r.setISR(1)
	if b1.restartUnreadable(); b1.hasReported(metadata.ReportUnreadable) {
		t.Fatal("it asks though nobody could take over")
	}
	r.change(func(p *metadata.Partition) { p.Eligible = []int32{2} })
	r.await("the report", func() bool { return b1.hasReported(metadata.ReportUnreadable) })
}

func TestLogThatCannotBeOpenedDoesNotPassForAnEmptyOneInAnElection(t *testing.T) {
	r, b1, _, _ := newRig(t)
	b1.produce("a")
	b1.stop()
	r.change(func(p *metadata.Partition) {
		p.Leader, p.LeaderEpoch, p.ISR, p.LastKnown = metadata.NoBroker, 1, nil, []int32{1, 2}
	})
	if b1.restartUnreadable(); b1.hasReported(metadata.ReportEnd) {
		t.Error("a shorter log could win at once")
	}
}
