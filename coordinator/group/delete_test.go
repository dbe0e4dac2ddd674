package group

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func (f *fixture) deleteG() error { return f.Delete(f.t.Context(), []string{"g"})[0] }

// deleteOffset deletes in partition 0 of a topic.
func (f *fixture) deleteOffset(groupID, topic string) error {
	refused, err := f.DeleteOffsets(f.t.Context(), groupID, []TopicPartition{{Topic: topic}})
	return errors.Join(append(refused, err)...)
}

func TestGroupIsDeletedOnlyOnceItsMembersHaveLeft(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", session)
		f.want(f.commitAs("g", m, f.at("t", 0, 1), f.at("u", 0, 2)), nil)
		f.want(f.deleteG(), kerr.NonEmptyGroup)
		f.wantOffset("g", "t", 1)

		f.leaveG(m)
		f.want(f.deleteG(), nil)
		f.wantState("g", "")
		f.wantLiveKeys(0)
		f.reload()
		f.want(f.deleteG(), kerr.GroupIDNotFound)
	})
}

func TestDeletingAGroupTakesBackTheIDsThatItHandedOut(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		req := subscriber("", session)
		req.RequireMemberID = true
		offered := f.join("g", req)
		f.want(offered.Err, kerr.MemberIDRequired)
		f.want(f.deleteG(), nil)
		f.wantState("g", "")
		f.want(f.join("g", subscriber(offered.MemberID, session)).Err, kerr.UnknownMemberID)
	})
}

func TestDeletionWaitsUntilSafeAndTakesOnlyTheCommitsBeforeIt(t *testing.T) {
	for name, remove := range map[string]func(*fixture) error{
		"group":  func(f *fixture) error { return f.deleteG() },
		"offset": func(f *fixture) error { return f.deleteOffset("g", "t") },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, Config{}, func(f *fixture) {
				f.log.set(faults{holdReceipts: true})
				answers := []<-chan error{
					waiting(f, func() error { return f.commit("g", f.at("t", 0, 1)) }),
					waiting(f, func() error { return remove(f) }),
					waiting(f, func() error { return f.commit("g", f.at("u", 0, 2)) }),
				}
				for _, answer := range answers {
					f.log.release(nil)
					f.want(<-answer, nil)
				}
				for range 2 {
					f.wantOffset("g", "t", -1)
					f.wantOffset("g", "u", 2)
					f.reload()
				}
			})
		})
	}
}

func TestDeletionThatCannotBeWrittenKeepsTheOffsets(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.want(f.commit("g", f.at("t", 0, 1)), nil)
		f.log.set(faults{refuse: kerr.NotEnoughReplicas})
		f.want(f.deleteG(), kerr.CoordinatorNotAvailable)
		f.want(f.deleteOffset("g", "t"), kerr.CoordinatorNotAvailable)
		f.wantOffset("g", "t", 1)
	})
}

func TestGroupWhoseTombstonesExceedOneBatchIsDeleted(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		f.log.set(faults{maxBytes: 200})
		for partition := range int32(100) {
			f.want(f.commit("g", f.at("t", partition, 1)), nil)
		}
		f.want(f.deleteG(), nil)
		f.wantState("g", "")
		f.wantLiveKeys(0)
	})
}

func TestOffsetsAreDeletedOnlyInTopicsThatNoMemberReads(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		m := f.stableMember("g", session)
		f.want(f.commitAs("g", m, f.at("t", 0, 1), f.at("u", 0, 2)), nil)
		f.want(f.deleteOffset("g", "t"), kerr.GroupSubscribedToTopic)
		f.want(f.deleteOffset("g", "u"), nil)
		f.reload()
		f.wantOffset("g", "t", 1)
		f.wantOffset("g", "u", -1)

		f.leaveG(m)
		f.want(f.deleteOffset("g", "t"), nil)
		f.wantOffset("g", "t", -1)
		f.wantState("g", "Empty")
	})
}

func TestOffsetsStayWhileItIsUnclearWhatTheMembersRead(t *testing.T) {
	run(t, Config{}, func(f *fixture) {
		worker, garbled := subscriber("", session), subscriber("", session)
		worker.ProtocolType, garbled.Protocols[0].Metadata = "connect", []byte{1}
		f.want(errors.Join(f.join("workers", worker).Err, f.join("garbled", garbled).Err), nil)
		f.want(f.deleteOffset("workers", "u"), kerr.NonEmptyGroup)
		f.want(f.deleteOffset("garbled", "u"), kerr.GroupSubscribedToTopic)
	})
}
