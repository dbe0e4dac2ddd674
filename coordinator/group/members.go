package group

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/coordinator/group/internal/consumer"
)

// The requests and results of the classic protocol.
type (
	// Identity is a member id and, for a static member, its instance id.
	Identity = classic.Identity
	// Protocol is an assignor that a member offers, with its subscription.
	Protocol = classic.Protocol
	// JoinRequest is a JoinGroup.
	JoinRequest = classic.JoinRequest
	// JoinResult answers a JoinGroup. It has a MemberID and Generation even if its Err is set.
	JoinResult = classic.JoinResult
	// SyncRequest is a SyncGroup.
	SyncRequest = classic.SyncRequest
	// SyncResult answers a SyncGroup.
	SyncResult = classic.SyncResult
	// Departure is one member of a LeaveGroup.
	Departure = classic.Departure
)

// Join adds a member to a group or renews its subscription, and waits for the rebalance that this may cause.
func (c *Coordinator) Join(ctx context.Context, groupID string, req JoinRequest) JoinResult {
	if err := c.checkJoin(groupID, req); err != nil {
		return classic.RefuseJoin(req.MemberID, err)
	}
	var answer <-chan JoinResult
	var result JoinResult
	var safe *receipt
	err := c.withShard(ctx, groupID, func(s *shard) (err error) {
		g := s.groups[groupID]
		if g == nil || g.consumers == nil || g.consumers.Vacant() {
			answer, err = s.join(groupID, req)
			return err
		}
		safe, err = s.advance(g, func(members *consumer.Group, env consumer.Env) error {
			result = members.Join(env, req)
			return result.Err
		})
		return err
	})
	if result.Err != nil {
		return result
	}
	if err == nil {
		err = safe.await(ctx)
	}
	if errors.Is(err, kerr.UnknownMemberID) {
		return classic.RefuseJoin(req.MemberID, err)
	}
	if err != nil {
		return classic.RefuseJoin("", err)
	}
	if answer == nil {
		return result
	}
	result = await(ctx, answer, classic.RefuseJoin("", kerr.NotCoordinator))
	if errors.Is(result.Err, kerr.GroupMaxSizeReached) {
		c.warn("refused a member", groupID, result.Err)
	}
	return result
}

func (c *Coordinator) checkJoin(groupID string, req JoinRequest) error {
	if groupID == "" || len(groupID) > maxStringBytes {
		return kerr.InvalidGroupID
	}
	if len(req.MemberID) > maxStringBytes { // a group of the consumer protocol would take it, and store it in a key
		return kerr.UnknownMemberID
	}
	if req.SessionTimeout < c.config.MinSessionTimeout || req.SessionTimeout > c.config.MaxSessionTimeout {
		return kerr.InvalidSessionTimeout
	}
	err := checkStorable(req)
	if err != nil {
		c.warn("refused a member", groupID, err)
	}
	return err
}

func (s *shard) join(groupID string, req JoinRequest) (_ <-chan JoinResult, err error) {
	g := s.groups[groupID]
	switch {
	case (g == nil || g.consumers != nil) && req.MemberID != "":
		err = kerr.UnknownMemberID
	case g == nil:
		g, err = s.createGroup(groupID)
	default:
		err = s.dissolve(g)
	}
	if err != nil {
		return nil, err
	}
	if err := s.admit(g, g.members.JoinGrowth(req)); err != nil {
		return nil, err
	}
	ticket, answer := s.joins.add()
	s.carryOut(g, g.members.Join(time.Now(), ticket, req))
	return answer, nil
}

// Sync waits for a member's assignment. The leader's request brings everyone's.
func (c *Coordinator) Sync(ctx context.Context, groupID string, req SyncRequest) SyncResult {
	var answer <-chan SyncResult
	var result SyncResult
	err := c.withMembers(ctx, groupID, func(members *consumer.Group, env consumer.Env) error {
		result = members.Sync(env, req)
		return result.Err
	}, func(s *shard, g *group) error {
		if err := s.admit(g, g.members.SyncGrowth(req)); err != nil {
			return err
		}
		var ticket classic.Ticket
		ticket, answer = s.syncs.add()
		s.carryOut(g, g.members.Sync(ticket, req))
		return nil
	})
	if err != nil {
		return SyncResult{Err: err}
	}
	if answer == nil {
		return result
	}
	return await(ctx, answer, SyncResult{Err: kerr.NotCoordinator})
}

// Heartbeat renews a member's session.
func (c *Coordinator) Heartbeat(ctx context.Context, groupID string, who Identity, generation int32) error {
	var rejoin bool
	err := c.withMembers(ctx, groupID, func(members *consumer.Group, env consumer.Env) (err error) {
		rejoin, err = members.ClassicHeartbeat(env, who, generation)
		return err
	}, func(s *shard, g *group) error {
		defer s.setTimer(g)
		return g.members.Heartbeat(time.Now(), who, generation)
	})
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		return nil // the member need do nothing: its session starts afresh after the load
	}
	if err == nil && rejoin {
		return kerr.RebalanceInProgress
	}
	return err
}

// Leave removes members, and returns the outcome for each.
func (c *Coordinator) Leave(ctx context.Context, groupID string, departures []Departure) ([]error, error) {
	var outcomes []error
	err := c.withMembers(ctx, groupID, func(members *consumer.Group, env consumer.Env) error {
		outcomes = members.Leave(env, departures)
		return nil
	}, func(s *shard, g *group) error {
		var effects classic.Effects
		outcomes, effects = g.members.Leave(time.Now(), departures)
		s.carryOut(g, effects)
		return nil
	})
	if !errors.Is(err, kerr.UnknownMemberID) {
		return outcomes, err
	}
	for range departures {
		outcomes = append(outcomes, err)
	}
	return outcomes, nil
}

// withMembers serves a request that only a member can send: with event if its group speaks the consumer protocol, and
// otherwise with do.
func (c *Coordinator) withMembers(ctx context.Context, groupID string, event consumerEvent, do func(*shard, *group) error) error {
	if groupID == "" {
		return kerr.InvalidGroupID
	}
	var safe *receipt
	err := c.withShard(ctx, groupID, func(s *shard) (err error) {
		switch g := s.groups[groupID]; {
		case g == nil:
			return kerr.UnknownMemberID
		case g.consumers == nil:
			return do(s, g)
		default:
			safe, err = s.advance(g, event)
			return err
		}
	})
	if err != nil {
		return err
	}
	return safe.await(ctx)
}

// newMemberSuffix returns a random UUID as Java prints it.
func newMemberSuffix() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
