package replica

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/cluster"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/log"
)

const simulatedLag = 10 * time.Second

var (
	simulatedSettings = config.Values{Startup: map[string]string{config.ReplicaLag.Name: "10000", config.RecoveryWait.Name: "1000"}}
	errDisk           = errors.New("input/output error")
)

// settle returns when every goroutine of the simulation waits for its next step.
func settle() { synctest.Wait() }

// machine is a broker's disk, and what the checks know of it.
type machine struct {
	*simulation
	id      int32
	disk    *disktest.FS
	process *process // nil while it is down

	holds      copyOfLog
	closed     bool   // its last process stopped cleanly
	lost       bool   // it may have lost records, and has not been in sync since
	unnoticed  bool   // and no later run has registered
	rot        *decay // nil unless a flipped bit is still in its log
	superseded bool   // another machine has its id now
}

// process is the real member, manager and data folder of one run. Their timers and loops that would race each other
// are steps of the simulation instead: fetching, reporting, the manager's tick and the controller's duties.
type process struct {
	*machine
	ctx     context.Context
	cancel  context.CancelFunc
	session storeSession
	dir     *log.Dir
	member  *cluster.Member
	manager *Manager

	ready, failed       bool // how its start ended
	cutOff              bool // from the store, but not from clients and followers
	fetching, reporting bool
	committing          bool
	stalledUntil        int // the step before which it does not fetch
	links               map[metadata.Incarnation]*followerLink
	waiting             []func() bool

	diskFull, unreadable bool
	written              atomic.Bool // its log's files changed since the checks read them
}

func (m *machine) start(unreadable bool) {
	p := &process{machine: m, links: map[metadata.Incarnation]*followerLink{}, unreadable: unreadable}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	m.process, m.closed = p, false
	m.disk.SetHook(p.useDisk)
	var err error
	p.dir, err = log.OpenDir(log.DirOptions{Path: "data", FS: m.disk, CheckpointInterval: simulatedLag})
	m.must(err)
	settle()
	go func() { p.failed = p.boot() != nil }()
}

func (p *process) useDisk(call disktest.Call) error {
	switch {
	case !strings.HasPrefix(call.Path, "data/t-0"):
	case call.Op == disktest.List && p.unreadable, call.Op == disktest.Write && p.diskFull:
		return errDisk
	case call.Op == disktest.Rename || call.Op == disktest.Truncate:
		p.written.Store(true)
	}
	return nil
}

// boot takes the steps of a broker's start, up to where it would unfence itself.
func (p *process) boot() (err error) {
	logger := slog.New(slog.DiscardHandler)
	if p.member, err = cluster.Open(p.ctx, &p.session, simulatedSettings, peer.Dialer{}, logger); err != nil {
		return err
	}
	image := p.member.Image()
	if err := p.dir.Claim(log.Owner{ClusterID: image.Cluster.ID, StoreID: image.Cluster.StoreID, BrokerID: p.id, Revision: image.Revision}); err != nil {
		return err
	}
	self := metadata.Broker{Incarnation: metadata.Incarnation{ID: p.id}, Directory: p.dir.ID(), Endpoints: []metadata.Endpoint{{Host: "127.0.0.1"}}}
	if err := p.member.Register(p.ctx, self, p.dir.CleanEpoch()); err != nil {
		return err
	}
	p.dir.SetBrokerEpoch(p.member.Self().Epoch)
	p.unnoticed = false

	// It never loses its lease, since no committed record may depend on a clock.
	p.manager = NewManager(Options{
		Self: p.member.Self(), Dir: p.dir, Settings: simulatedSettings, Logger: logger,
		Report: p.member.Report, Leased: func(time.Time) bool { return true },
	})
	p.manager.stop() // so its own fetchers end before they dial
	p.member.Follow(p.manager.Apply)
	if err := p.manager.reporter.sendDue(p.ctx); err != nil {
		return err
	}
	p.ready = true
	return p.dir.DeleteStrays()
}

// replica is nil unless the partition is open here.
func (p *process) replica() *Partition {
	if p.manager == nil {
		return nil
	}
	if own, err := p.manager.Replica("t", 0); err == nil && own.state != nil {
		return own
	}
	return nil
}

// gone reports whether the process has found that it cannot go on.
func (p *process) gone() bool {
	if p.failed || p.member == nil {
		return p.failed
	}
	select {
	case <-p.member.Stopped():
		return true
	default:
		return false
	}
}

// end stops the process, and leaves its disk as a clean stop or a kill would.
func (p *process) end(cleanly bool) {
	p.cancel()
	settle()
	if p.manager != nil {
		p.member.Close()
		p.manager.Close()
	}
	if cleanly {
		p.closed = p.dir.Close() == nil
	} else {
		p.must(p.dir.Abandon())
	}
	settle()
	p.process = nil
}

// commit proposes a change from this process's image, which may be far behind.
func (p *process) commit(change metadata.Change) {
	if !p.committing {
		p.committing = true
		go func() {
			_ = p.member.Commit(p.ctx, change) // the next step of its kind tries again
			p.committing = false
		}()
	}
}

func (p *process) join() {
	if self := p.member.Self(); !p.member.Image().LiveRun(self) {
		p.commit(func(d *metadata.Draft) error { return controller.Unfence(d, self) })
	}
}

func (p *process) report() {
	if !p.reporting && len(p.manager.reporter.due) > 0 {
		p.reporting = true
		go func() {
			_ = p.manager.reporter.sendDue(p.ctx) // which keeps them due
			p.reporting = false
		}()
	}
}

func (p *process) tick() {
	watermarks := map[log.PartitionID]int64{}
	if p.manager.reviewAll(watermarks); p.random.IntN(10) == 0 {
		p.must(p.dir.SaveWatermarks(watermarks))
	}
}
