// Package handlers answers Kafka's requests: one file for each API or small family, and one table that lists them.
//
// A handler translates between kmsg and the layers below, and holds what is particular to a version of the
// protocol. It reads one metadata image. Parts of a response are built with kmsg's constructors, since many of
// their defaults are not zero.
package handlers

import (
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/handlers/internal/fetchsession"
	"github.com/klamm/klamm/handlers/internal/quota"
	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/cluster"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

// Options are the parts of a broker that handlers call.
type Options struct {
	Cluster      *cluster.Member
	Replicas     *replica.Manager
	Dir          *log.Dir
	Groups       *group.Coordinator
	ProducerIDs  *txn.ProducerIDs
	Transactions *txn.Coordinator
	Peers        *peer.Client
	Listeners    map[string]*auth.Listener
	Settings     config.Values
	Logger       *slog.Logger
}

// Handlers answers the requests of one broker.
type Handlers struct {
	cluster      *cluster.Member
	replicas     *replica.Manager
	dir          *log.Dir
	groups       *group.Coordinator
	producerIDs  *txn.ProducerIDs
	transactions *txn.Coordinator
	peers        *peer.Client
	listeners    map[string]*auth.Listener
	settings     config.Values
	logger       *slog.Logger

	guard            *guard
	fetchSessions    *fetchsession.Cache
	followerSessions fetchsession.Followers
	legacyTurns      chan struct{}
	meter            *quota.Meter
	maxFetchBytes    int
	rackAware        bool
}

// New returns the handlers for a broker's parts.
func New(o Options) *Handlers {
	return &Handlers{
		cluster: o.Cluster, replicas: o.Replicas, dir: o.Dir, groups: o.Groups, producerIDs: o.ProducerIDs,
		transactions: o.Transactions, peers: o.Peers, listeners: o.Listeners, settings: o.Settings, logger: o.Logger,
		guard:         newGuard(o),
		fetchSessions: fetchsession.NewCache(config.MaxFetchSessions.Of(o.Settings)),
		legacyTurns:   make(chan struct{}, maxLegacyResponses),
		meter:         quota.NewMeter(config.QuotaBurst(o.Settings)),
		maxFetchBytes: config.MaxFetchBytes.Of(o.Settings),
		rackAware:     config.ReplicaSelector.Of(o.Settings) == config.RackAware,
	}
}

// values returns this broker's settings, with those that were changed at run time.
func (h *Handlers) values(image *metadata.Image) config.Values {
	return h.settings.WithDynamic(image.BrokerConfigs(h.cluster.Self().ID), image.BrokerConfigs(metadata.EveryBroker))
}

// leader finds a partition for the APIs whose newer versions name a topic by its id.
func (h *Handlers) leader(byID bool, name string, id uuid.UUID, index int32) (*replica.Partition, error) {
	if byID {
		return h.replicas.LeaderByID(id, index)
	}
	return h.replicas.Leader(name, index)
}

// endpoint returns where the caller finds a broker: on the listener of the same name as the one it came through.
func endpoint(call *wire.Call, b *metadata.Broker) (metadata.Endpoint, bool) {
	e, ok := b.Endpoint(call.Listener)
	if ok && e.Host == "" {
		e.Host, _, _ = net.SplitHostPort(call.LocalAddr.String())
	}
	return e, ok
}

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

// nullIfEmpty is for fields where Kafka says "none" with null.
func nullIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func emptyIfNull(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// The operations that each kind of resource has, as a bit for each ACL operation code. A rule narrows them.
const (
	topicOperations   int32 = 1<<3 | 1<<4 | 1<<5 | 1<<6 | 1<<7 | 1<<8 | 1<<10 | 1<<11
	groupOperations   int32 = 1<<3 | 1<<6 | 1<<8 | 1<<10 | 1<<11
	clusterOperations int32 = 1<<5 | 1<<7 | 1<<8 | 1<<9 | 1<<10 | 1<<11 | 1<<12
)

func authorizedOperations(asked bool, allowed int32) int32 {
	if !asked {
		return math.MinInt32
	}
	return allowed
}
