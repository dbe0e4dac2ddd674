package scenario

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const cleanUpTime = 30 * time.Second

// cleanUp deletes what the trial has named, also after an interrupt.
func (t *trial) cleanUp() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.parent), cleanUpTime)
	defer cancel()
	var errs []error
	if t.judge != nil {
		if t.private == nil {
			for _, group := range t.groups {
				errs = append(errs, retry(ctx, func() error { return t.judge.deleteGroup(ctx, group) }))
			}
			for _, topic := range t.topics {
				if _, err := t.judge.DeleteTopic(ctx, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
					errs = append(errs, err)
				}
			}
		}
		t.judge.Close()
	}
	if t.private != nil {
		errs = append(errs, t.private.Close())
	}
	if t.folder != "" {
		errs = append(errs, os.RemoveAll(t.folder))
	}
	if err := errors.Join(errs...); err != nil {
		t.note("could not clean up %s-*: %v", t.prefix, err)
	}
}

// deleteGroup removes members that were killed, so as not to wait for their sessions to end.
func (j *judge) deleteGroup(ctx context.Context, group string) error {
	_, err := j.DeleteGroup(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	if !errors.Is(err, kerr.NonEmptyGroup) {
		return err
	}
	described, describeErr := j.describeGroup(ctx, group)
	for _, m := range described.members {
		var leave kmsg.Request = &kmsg.LeaveGroupRequest{Group: group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}}
		if described.protocol == consumerProtocol {
			heartbeat := kmsg.NewPtrConsumerGroupHeartbeatRequest()
			heartbeat.Group, heartbeat.MemberID, heartbeat.MemberEpoch = group, m.id, -1
			leave = heartbeat
		}
		_, leaveErr := j.raw.Request(ctx, leave)
		err = errors.Join(err, leaveErr)
	}
	return errors.Join(err, describeErr)
}
