package metadata

import "github.com/klamm/klamm/internal/uuid"

// NoBroker stands where a broker's id would, as the leader of a partition that has none.
const NoBroker int32 = -1

// Incarnation is one run of a broker. Its epoch is the revision at which that run registered.
type Incarnation struct {
	ID    int32 `json:"id"`
	Epoch int64 `json:"epoch"`
}

// Broker is a registration. It outlives the process that made it.
type Broker struct {
	Incarnation
	Directory uuid.UUID  `json:"directory_id"`
	Rack      string     `json:"rack,omitempty"`
	Endpoints []Endpoint `json:"endpoints"`
	// PeerListener names the endpoint at which other brokers reach it.
	PeerListener string `json:"peer_listener"`
	// MinISR and Unclean are the min.insync.replicas and unclean.leader.election.enable that it started with.
	MinISR  int  `json:"min_isr"`
	Unclean bool `json:"unclean_election,omitempty"`

	// Fenced brokers lead nothing, are in no ISR, and are not shown to clients.
	Fenced bool `json:"fenced,omitempty"`
	// Suspected is the revision at which a peer could not reach it, until it answers for itself or is fenced.
	Suspected int64 `json:"suspected,omitempty"`
	// Lost is set from a restart until every partition has taken it into account.
	Lost Loss `json:"lost,omitempty"`
}

// Loss is what a broker's logs may have lost since its last run.
type Loss string

// The losses.
const (
	LostTail Loss = "tail" // it was not stopped cleanly
	LostAll  Loss = "all"  // it has another data folder
)

// Controller is the broker that turns liveness into changes.
type Controller struct {
	ID int32 `json:"id"`
	// Epoch counts the elections.
	Epoch int32 `json:"epoch"`
}

// Endpoint is where the clients of one listener find a broker.
type Endpoint struct {
	Listener string `json:"listener"`
	// Host is empty when each client is to be told the address that it reached.
	Host string `json:"host"`
	Port int32  `json:"port"`
}

// Endpoint returns the broker's address on a listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, e := range b.Endpoints {
		if e.Listener == listener {
			return e, true
		}
	}
	return Endpoint{}, false
}
