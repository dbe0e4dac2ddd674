package group

import (
	"cmp"
	"math"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

const (
	defaultMaxGroups = 50_000
	defaultMaxBytes  = 64 << 20

	maxMembers        = 100_000 // of one group, whatever group.max.size says
	maxPendingMembers = 20_000  // ids that one group has handed out and nobody has joined with
	maxProtocols      = 100     // that one member offers

	// maxStringBytes is the longest string that a record, or a response to an older client, can hold.
	maxStringBytes = math.MaxInt16
	// maxPrefixBytes leaves room in a member id for the dash and the UUID.
	maxPrefixBytes = maxStringBytes - 37

	// groupBytes is what a group without members or offsets takes in memory.
	groupBytes = 1024
)

// budget bounds what clients can make this broker hold. What was stored is always loaded, even beyond the limits.
// Shards check and charge independently, so requests that run at the same moment may overshoot it by their own size.
type budget struct {
	maxGroups, maxBytes int64
	groups, bytes       atomic.Int64
}

func (b *budget) setLimits(config Config) {
	b.maxGroups, b.maxBytes = cmp.Or(config.MaxGroups, defaultMaxGroups), cmp.Or(config.MaxBytes, defaultMaxBytes)
}

func (b *budget) admitGroup(id string) error {
	if b.groups.Load() >= b.maxGroups {
		return errcode.New(kerr.PolicyViolation, "this broker coordinates its limit of %d groups", b.maxGroups)
	}
	return b.admitBytes(groupBytes + int64(len(id)))
}

// admitBytes never refuses what takes no more room, so that groups that exist keep committing and rebalancing.
func (b *budget) admitBytes(growth int64) error {
	if growth > 0 && b.bytes.Load()+growth > b.maxBytes {
		return errcode.New(kerr.PolicyViolation, "%d more bytes would exceed this broker's limit of %d for groups and offsets", growth, b.maxBytes)
	}
	return nil
}

func (s *shard) admit(g *group, growth int64) error {
	err := s.c.budget.admitBytes(growth)
	if err != nil {
		s.c.warn("refused to let a group grow", g.id, err)
	}
	return err
}

// checkStorable refuses a member that could not be written to the log.
func checkStorable(req JoinRequest) error {
	if len(req.Protocols) > maxProtocols {
		return errcode.New(kerr.InvalidRequest, "a member offers %d protocols; the limit is %d", len(req.Protocols), maxProtocols)
	}
	longest := max(len(req.ClientID), len(req.ProtocolType))
	if req.InstanceID != nil {
		longest = max(longest, len(*req.InstanceID))
	}
	for _, p := range req.Protocols {
		longest = max(longest, len(p.Name))
	}
	if longest > maxPrefixBytes {
		return errcode.New(kerr.InvalidRequest, "a client id, instance id or protocol name has %d bytes; the limit is %d", longest, maxPrefixBytes)
	}
	return nil
}
