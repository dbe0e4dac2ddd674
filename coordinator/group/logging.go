package group

import (
	"fmt"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
	"github.com/klamm/klamm/internal/overview"
)

// maxLoggedRunes bounds what a client can put in the broker's log.
const maxLoggedRunes = 255

// warn names the cause of a refusal, for which these responses have no field.
func (c *Coordinator) warn(message, groupID string, err error) {
	c.logger.Warn(message, "group", clip(groupID), "error", err)
}

// warnOfWrite warns if a write has failed, unless that is because the term has ended.
func (s *shard) warnOfWrite(message, groupID string, err error) {
	if err != nil && !s.resigned {
		s.c.warn(message, groupID, err)
	}
}

// logRebalance also keeps the cause for Overview.
func (s *shard) logRebalance(g *group, cause *classic.Cause) {
	g.rebalances = append(g.rebalances[max(len(g.rebalances)+1-keptRebalances, 0):], overview.Rebalance{
		Time: time.Now(), Generation: cause.Generation, Reason: cause.Reason,
		Member: fmt.Sprintf("%.100s", cause.MemberID), ClientReason: fmt.Sprintf("%.200s", cause.ClientReason),
	})
	attrs := []any{"group", clip(g.id), "generation", cause.Generation, "reason", cause.Reason}
	if cause.MemberID != "" {
		attrs = append(attrs, "member", clip(cause.MemberID))
	}
	if cause.ClientReason != "" {
		attrs = append(attrs, "client_reason", clip(cause.ClientReason))
	}
	s.c.logger.Info("group is rebalancing", attrs...)
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxLoggedRunes, text) }
