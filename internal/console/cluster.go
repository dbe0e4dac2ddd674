package console

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/metadata"
)

type clusterView struct {
	ID         string       `json:"id"`
	Controller int32        `json:"controller"`
	Brokers    []brokerView `json:"brokers"`
	Topics     int          `json:"topics"`
	health
	Hints int `json:"hints"`
	// Dev says that faults can be asked for.
	Dev bool `json:"dev"`
}

type brokerView struct {
	ID        int32    `json:"id"`
	State     string   `json:"state"`
	Rack      string   `json:"rack"`
	Listeners []string `json:"listeners"`
	Leads     int      `json:"leads"`
	Replicas  int      `json:"replicas"`
}

// health counts partitions.
type health struct {
	Partitions      int `json:"partitions"`
	UnderReplicated int `json:"under_replicated"`
	Offline         int `json:"offline"`
}

func (h *health) count(p *metadata.Partition) {
	if h.Partitions++; p.Leader == metadata.NoBroker {
		h.Offline++
	} else if len(p.ISR) < len(p.Replicas) {
		h.UnderReplicated++
	}
}

func (c *console) cluster(_ *http.Request, brokers local.Brokers) (any, error) {
	image := brokers.Image()
	v := clusterView{ID: image.Cluster.ID, Controller: image.Controller.ID, Brokers: []brokerView{}, Hints: len(c.Hints.All()), Dev: c.Faults != nil}
	leads, holds := map[int32]int{}, map[int32]int{}
	for t := range image.Topics() {
		if !metadata.Internal(t.Name) {
			v.Topics++
		}
		for _, p := range t.Partitions() {
			v.count(p)
			leads[p.Leader]++
			for _, id := range p.Replicas {
				holds[id]++
			}
		}
	}
	for _, b := range image.Brokers() {
		view := brokerView{ID: b.ID, State: "live", Rack: b.Rack, Leads: leads[b.ID], Replicas: holds[b.ID]}
		if slices.Contains(c.Cluster.IDs, int(b.ID)) && !brokers.Has(b.ID) {
			view.State = "stopped"
		} else if !image.Live(b.ID) {
			view.State = "fenced"
		}
		for _, e := range b.Endpoints {
			view.Listeners = append(view.Listeners, fmt.Sprintf("%s://%s", e.Listener, net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))))
		}
		v.Brokers = append(v.Brokers, view)
	}
	for _, id := range c.Cluster.IDs {
		if image.Broker(int32(id)) == nil { // as when none is running
			v.Brokers = append(v.Brokers, brokerView{ID: int32(id), State: "stopped", Listeners: []string{}})
		}
	}
	slices.SortFunc(v.Brokers, func(a, b brokerView) int { return cmp.Compare(a.ID, b.ID) })
	return v, nil
}
