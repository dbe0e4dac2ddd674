package handlers_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

// estate is a broker with one of everything that a client could see or change. alice is its super user.
type estate struct {
	broker   *brokertest.Broker
	alice    *brokertest.Conn
	topicID  [16]byte
	member   *groupMember
	producer int64
}

func newEstate(t *testing.T) *estate {
	b := authorizingBroker(t)
	e := &estate{broker: b, alice: loggedIn(t, b, "alice")}
	e.topicID = createdTopics(e.alice, false, askedTopic{Topic: "t", NumPartitions: 2, ReplicationFactor: 1})[0].TopicID
	mustProduce(t, e.alice, "t", 0, batchOf("a"))
	for kind := range int8(2) {
		succeed(t, e.alice, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorType: kind, CoordinatorKey: "any"})
	}
	succeed(t, e.alice, offsetCommitRequest(9, "idle", e.topicID, 0))
	e.member = stableMember(t, e.alice, "busy", nil)
	e.producer = succeed(t, e.alice, initTransactions()).(*kmsg.InitProducerIDResponse).ProducerID
	succeed(t, e.alice, e.addPartition(0))
	succeed(t, e.alice, &kmsg.AddOffsetsToTxnRequest{TransactionalID: "txn", ProducerID: e.producer, Group: "idle"})
	grant(t, e.alice, "carol", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "t")
	return e
}

func initTransactions() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: new("txn"), TransactionTimeoutMillis: 600_000}
}

func (e *estate) addPartition(index int32) kmsg.Request {
	return fill[kmsg.AddPartitionsToTxnRequest](`{"TransactionalID": "txn", "ProducerID": %d, "Topics": [{"Topic": "t", "Partitions": [%d]}]}`, e.producer, index)
}

// fill writes a request as JSON, which spares the names of its nested types.
func fill[R any, P interface {
	*R
	kmsg.Request
}](format string, args ...any) kmsg.Request {
	req := P(new(R))
	decoder := json.NewDecoder(strings.NewReader(fmt.Sprintf(format, args...)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(req); err != nil {
		panic(err)
	}
	return req
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// state is all that alice can see. The ends of the internal topics show any write by a coordinator.
func (e *estate) state() string {
	var seen []kmsg.Response
	for _, req := range []kmsg.Request{
		&kmsg.MetadataRequest{Version: 12}, &kmsg.ListGroupsRequest{Version: 5}, &kmsg.DescribeGroupsRequest{Groups: []string{"busy"}},
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"txn"}}, &kmsg.DescribeClientQuotasRequest{},
		&kmsg.DescribeUserSCRAMCredentialsRequest{}, fill[kmsg.DescribeACLsRequest](`{"Version": 3, %s}`, everyACL),
		fill[kmsg.DescribeConfigsRequest](`{"Resources": [{"ResourceType": "TOPIC", "ResourceName": "t", "ConfigNames": ["retention.ms"]}]}`),
		fill[kmsg.ListOffsetsRequest](`{"Version": 1, "ReplicaID": -1, "Topics": [{"Topic": "t", "Partitions": [{"Timestamp": -2}]}]}`),
		fill[kmsg.ListOffsetsRequest](`{"Version": 1, "ReplicaID": -1, "Topics": [{"Topic": "t", %s}, {"Topic": "__consumer_offsets", %[1]s}, {"Topic": "__transaction_state", %[1]s}]}`,
			`"Partitions": [{"Timestamp": -1}]`),
	} {
		seen = append(seen, brokertest.Call[kmsg.Response](e.alice, req))
	}
	return asJSON(seen)
}

const everyACL = `"ResourceType": "ANY", "ResourcePatternType": "ANY", "Operation": "ANY", "PermissionType": "ANY"`

// attempt is a request that alice may make and bob may not.
type attempt struct {
	kmsg.Request
	// changes says that the state shows it when alice makes it.
	changes bool
	// withholds is for an API that may refuse with no error: a text that only alice's answer has.
	withholds string
}

func (e *estate) attempts() map[kmsg.Key]attempt {
	topic, txn := `"Topic": "t", "TopicID": `+asJSON(e.topicID), fmt.Sprintf(`"TransactionalID": "txn", "ProducerID": %d`, e.producer)
	const first, retention = `"Topics": [{"Topic": "t", "Partitions": [0]}]`, `"ResourceType": "TOPIC", "ResourceName": "t", "Configs": [{"Name": "retention.ms", "Value": "77777777"}]`
	write, read := produceRequest("t", 0, batchOf("b")), fetchRequest("t", 0)
	write.Topics[0].TopicID, read.Topics[0].TopicID = e.topicID, e.topicID
	all := map[kmsg.Key]attempt{}
	for _, req := range []kmsg.Request{
		write, offsetCommitRequest(9, "idle", e.topicID, 1), initTransactions(), e.addPartition(1),
		fill[kmsg.LeaveGroupRequest](`{"Group": "busy", "MemberID": %q, "Members": [{"MemberID": %[1]q}]}`, e.member.syncRequest(0).MemberID),
		fill[kmsg.JoinGroupRequest](`{"Version": 4, "Group": "new", "SessionTimeoutMillis": 60000, "ProtocolType": "p", "Protocols": [{"Name": "n"}]}`),
		fill[kmsg.ConsumerGroupHeartbeatRequest](`{"Group": "new", "MemberID": "m", "RebalanceTimeoutMillis": 60000, "SubscribedTopicNames": ["t"], "Topics": []}`),
		&kmsg.DeleteGroupsRequest{Groups: []string{"idle"}},
		fill[kmsg.OffsetDeleteRequest](`{"Group": "idle", "Topics": [{"Topic": "t", "Partitions": [{}]}]}`),
		fill[kmsg.AlterUserSCRAMCredentialsRequest](`{"Upsertions": [{"Name": "eve", "Mechanism": 1, "Iterations": 4096, "Salt": "c2FsdA==", "SaltedPassword": %s}]}`, asJSON(make([]byte, 32))),
		fill[kmsg.AlterClientQuotasRequest](`{"Entries": [{"Entity": [{"Type": "user", "Name": "eve"}], "Ops": [{"Key": "producer_byte_rate", "Value": 1}]}]}`),
		fill[kmsg.CreateTopicsRequest](`{"Topics": [{"Topic": "new", "NumPartitions": 1, "ReplicationFactor": 1}]}`),
		fill[kmsg.MetadataRequest](`{"AllowAutoTopicCreation": true, "Topics": [{"Topic": "t"}, {"Topic": "new"}]}`),
		fill[kmsg.DeleteTopicsRequest](`{"TopicNames": ["t"], "Topics": [{"Topic": "t"}]}`),
		fill[kmsg.CreatePartitionsRequest](`{"Topics": [{"Topic": "t", "Count": 3}]}`),
		fill[kmsg.DeleteRecordsRequest](`{"TimeoutMillis": 30000, "Topics": [{"Topic": "t", "Partitions": [{"Offset": 1}]}]}`),
		fill[kmsg.AlterConfigsRequest](`{"Resources": [{%s}]}`, retention), fill[kmsg.IncrementalAlterConfigsRequest](`{"Resources": [{%s}]}`, retention),
		fill[kmsg.EndTxnRequest](`{%s}`, txn),
		fill[kmsg.TxnOffsetCommitRequest](`{%s, "Group": "idle", "Generation": -1, "Topics": [{%s, "Partitions": [{"Offset": 1}]}]}`, txn, topic),
		fill[kmsg.WriteTxnMarkersRequest](`{"Version": 1, "Markers": [{"ProducerID": %d, %s}]}`, e.producer, first),
		aclFor("bob", kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, "*"), fill[kmsg.DeleteACLsRequest](`{"Version": 3, "Filters": [{%s}]}`, everyACL),
	} {
		all[kmsg.Key(req.Key())] = attempt{Request: req, changes: true}
	}
	for _, req := range []kmsg.Request{
		read, offsetFetchRequest(8, "idle", e.topicID, 0), e.member.syncRequest(5),
		fill[kmsg.ListOffsetsRequest](`{"Version": 1, "ReplicaID": -1, "Topics": [{"Topic": "t", "Partitions": [{}]}]}`),
		fill[kmsg.OffsetForLeaderEpochRequest](`{"Version": 2, "Topics": [{"Topic": "t", "Partitions": [{}]}]}`),
		&kmsg.FindCoordinatorRequest{CoordinatorKey: "busy", CoordinatorKeys: []string{"busy"}}, &kmsg.HeartbeatRequest{Group: "busy"},
		&kmsg.DescribeGroupsRequest{Groups: []string{"busy"}}, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"busy"}},
		&kmsg.DescribeUserSCRAMCredentialsRequest{}, &kmsg.DescribeClientQuotasRequest{}, fill[kmsg.DescribeACLsRequest](`{"Version": 3, %s}`, everyACL),
		fill[kmsg.AddOffsetsToTxnRequest](`{%s, "Group": "busy"}`, txn), &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"txn"}},
		fill[kmsg.DescribeConfigsRequest](`{"Resources": [{"ResourceType": "TOPIC", "ResourceName": "t"}]}`), &kmsg.ListConfigResourcesRequest{Version: 1},
		fill[kmsg.DescribeProducersRequest](`{%s}`, first), fill[kmsg.DescribeTopicPartitionsRequest](`{"Topics": [{"Topic": "t"}]}`),
		// On a lone broker these have nothing to change.
		fill[kmsg.ElectLeadersRequest](`{%s}`, first), &kmsg.ListPartitionReassignmentsRequest{}, &kmsg.UnregisterBrokerRequest{BrokerID: 2},
		fill[kmsg.AlterPartitionAssignmentsRequest](`{"Topics": [{"Topic": "t", "Partitions": [{"Replicas": [1]}]}]}`),
	} {
		all[kmsg.Key(req.Key())] = attempt{Request: req}
	}
	for text, req := range map[string]kmsg.Request{
		`"busy"`: &kmsg.ListGroupsRequest{}, `"txn"`: kmsg.NewPtrListTransactionsRequest(), `"Dir"`: &kmsg.DescribeLogDirsRequest{Version: 1},
		`"ClusterAuthorizedOperations":8096`: &kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1},
	} {
		all[kmsg.Key(req.Key())] = attempt{Request: req, withholds: text}
	}
	return all
}

// denied finds the four errors of authorization.
var denied = regexp.MustCompile(`"ErrorCode":(29|30|31|53)\b`)

func TestEveryAPIRefusesAClientWithoutALoginOrWithoutTheRight(t *testing.T) {
	for key, api := range advertisedAPIs(authorizingBroker(t).Dial()) {
		if key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate { // by which a client logs in
			continue
		}
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			e := newEstate(t)
			a, ok := e.attempts()[key]
			if !ok {
				t.Fatal("it is advertised, and has no row in attempts")
			}
			refused := func(c *brokertest.Conn) (bool, string) {
				answer := asJSON(brokertest.Call[kmsg.Response](c, a.Request))
				return denied.MatchString(answer) && a.withholds == "" || !strings.Contains(answer, a.withholds), answer
			}
			before, bob, own := e.state(), loggedIn(t, e.broker, "bob"), a.GetVersion()
			for version := api.MinVersion; version <= api.MaxVersion; version++ {
				a.SetVersion(version)
				stranger := e.broker.Dial()
				stranger.Send(a.Request)
				stranger.ExpectHangup()
				if ok, answer := refused(bob); !ok {
					t.Errorf("at v%d bob gets %s", version, answer)
				}
			}
			if after := e.state(); after != before {
				t.Errorf("the state was\n%s\nand is\n%s", before, after)
			}
			a.SetVersion(own)
			if ok, answer := refused(e.alice); ok || a.changes && e.state() == before {
				t.Errorf("the row shows nothing, since it fails for alice too: %s", answer)
			}
		})
	}
}
