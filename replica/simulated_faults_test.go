package replica

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
)

// fault is something that befalls a running process. Each seed leaves some kinds out, so that the others meet more often.
type fault struct {
	name   string
	weight int
	strike func(*process)
}

var faults = []fault{
	{"time passes", 4, func(*process) { time.Sleep(simulatedLag * 2 / 3) }},
	{"is fenced", 3, (*process).fence},
	{"fences another", 1, (*process).fenceAnother},
	{"is cut off, and fenced", 2, func(p *process) { p.cutOff = true; p.fence() }},
	{"stops fetching", 2, func(p *process) { p.stalledUntil = p.steps + p.random.IntN(400) }},
	{"stops cleanly", 2, func(p *process) { p.end(true) }},
	{"is killed", 2, func(p *process) { p.end(false) }},
	{"loses power", 4, (*process).losePower},
	{"goes down with all the others", 1, (*process).blackOut},
	{"is wiped", 1, func(p *process) { p.replace(true) }},
	{"is replaced while it runs", 1, func(p *process) { p.replace(false) }},
	{"has a bit flipped", 1, (*process).flipBit},
	{"fills its disk", 1, func(p *process) { p.diskFull = true }},
	{"restarts, and cannot open its log", 1, (*process).restartUnreadable},
	{"deletes records", 2, (*process).deleteRecords},
	{"holds a preferred election", 2, func(p *process) { p.commit(controller.Rebalance) }},
	{"changes the minimum", 1, (*process).changeMinimum},
	{"reassigns", 2, (*process).reassign},
}

func (s *simulation) someFaults() (chosen []fault) {
	for i, f := range faults {
		if i == 0 || s.random.IntN(3) > 0 {
			chosen = append(chosen, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	return chosen
}

func (s *simulation) someReplicas() []int32 {
	ids := []int32{1, 2, 3, 4}
	s.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids[:[]int{2, 3, 3, 4}[s.random.IntN(4)]]
}

func (s *simulation) someMinimum() string { return []string{"1", "2", "2", "2", "3"}[s.random.IntN(5)] }

func fencing(run metadata.Incarnation) metadata.Change {
	return func(d *metadata.Draft) error {
		controller.Fence(d, run)
		return nil
	}
}

// fence leaves the elections to a later step, as a controller that stops halfway does.
func (p *process) fence() { p.decide(fencing(p.member.Self())) }

func (p *process) fenceAnother() {
	if b := p.member.Image().Broker(1 + p.random.Int32N(4)); b != nil {
		p.commit(fencing(b.Incarnation))
	}
}

func (s *simulation) losses() (count int) {
	for _, m := range s.machines {
		if m.lost && !m.superseded {
			count++
		}
	}
	return count
}

// mayLose keeps the losses below the number of replicas that were promised every committed record.
func (m *machine) mayLose() bool {
	return !m.superseded && (m.reckless || m.lost || m.losses()+1 < m.copies)
}

func (p *process) losePower() {
	if p.end(false); p.mayLose() {
		p.disk, p.lost, p.unnoticed = p.disk.PowerCut(p.random.Uint64N(2)*p.random.Uint64()), true, true
	}
}

// restartUnreadable leaves a superseded machine down: it would take its id back, and so cost its successor's records.
func (p *process) restartUnreadable() {
	if p.end(true); !p.superseded {
		p.start(true)
	}
}

func (p *process) blackOut() {
	for _, i := range p.random.Perm(len(p.machines)) {
		if other := p.machines[i].process; other != nil {
			other.losePower()
		}
	}
}

// replace gives the broker's id to a machine with an empty disk.
func (p *process) replace(stopped bool) {
	if !p.mayLose() {
		return
	}
	if p.superseded, p.cutOff = true, true; stopped {
		p.end(false)
	}
	p.reached[wipedDisk]++
	p.machines = append(p.machines, &machine{simulation: p.simulation, id: p.id, disk: disktest.New(), lost: true, unnoticed: true})
}

// decay is a file's content up to a byte that has rotted.
type decay struct {
	path   string
	prefix []byte
}

func (p *process) flipBit() {
	own := p.replica()
	if own == nil || p.rot != nil || !p.mayLose() || own.log.Sync(own.log.Bounds().End) != nil {
		return
	}
	files := p.disk.Files()
	maps.DeleteFunc(files, func(path string, content []byte) bool {
		return !strings.HasPrefix(path, "data/t-0/") || !strings.HasSuffix(path, ".log") || len(content) == 0
	})
	if len(files) == 0 {
		return
	}
	path := slices.Sorted(maps.Keys(files))[p.random.IntN(len(files))]
	at := p.random.IntN(len(files[path]))
	files[path][at] ^= 1 << p.random.IntN(8)
	p.disk.Tamper(path, files[path])
	p.rot, p.lost = &decay{path, files[path][:at+1]}, true
}

func (m *machine) stillRotten() bool {
	return bytes.HasPrefix(m.disk.Files()[m.rot.path], m.rot.prefix)
}

// scrub reads the whole log, as a consumer may.
func (p *process) scrub() {
	own := p.replica()
	for offset := own.log.Bounds().Start; offset < own.log.Bounds().End; offset++ {
		slice, err := own.log.Read(log.ReadOptions{Offset: offset, Limit: math.MaxInt64, AtLeastOne: true, Verify: true})
		if slice.Records.Release(); err != nil {
			return
		}
	}
	if own.log.ReadErr() == nil {
		p.rot = nil // it lies in deleted records
	}
}

// An operator acts only while nothing is lost, since that may lower the number of copies on purpose.

func (p *process) changeMinimum() {
	if edit := (config.Edit{Name: config.MinInSyncReplicas.Name, Value: p.someMinimum()}); p.losses() == 0 {
		p.decide(func(d *metadata.Draft) error {
			return controller.AlterTopic(d, "t", controller.Alteration{Edits: []config.Edit{edit}})
		})
	}
}

func (p *process) reassign() {
	if p.losses() > 0 {
		return
	}
	r := controller.Reassignment{Topic: "t", Target: p.someReplicas()}
	if p.partition().Reassigning() && p.random.IntN(2) == 0 {
		r.Target, p.copies = nil, 1 // the new replicas may be most of those in sync
	}
	p.decide(func(d *metadata.Draft) error { return controller.Reassign(d, r) })
}
