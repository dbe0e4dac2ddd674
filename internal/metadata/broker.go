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
	// Fenced brokers lead nothing and are not shown to clients.
	Fenced bool `json:"fenced,omitempty"`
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
