package handlers_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/auth/jaas"
	"github.com/klamm/klamm/internal/brokertest"
)

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// authorizingBroker has the super user alice, and bob.
func authorizingBroker(t *testing.T) *brokertest.Broker {
	return brokertest.Start(t, listening("SASL_PLAINTEXT", briskGroups, map[string]string{
		"authorizer.class.name": standardAuthorizer, "super.users": "User:alice",
		"sasl.enabled.mechanisms": "PLAIN", "sasl.jaas.config": jaas.Format(jaas.Plain, "user_alice", "alice's", "user_bob", "bob's"),
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
	}))
}

func loggedIn(t *testing.T, b *brokertest.Broker, user string) *brokertest.Conn {
	t.Helper()
	c := b.Dial()
	logIn(t, c, user, user+"'s")
	return c
}

var anyError = regexp.MustCompile(`"ErrorCode":[^0]`)

// succeed repeats a request until its answer has no error, since a coordinator may be loading.
func succeed(t *testing.T, c *brokertest.Conn, req kmsg.Request) (resp kmsg.Response) {
	t.Helper()
	brokertest.Await(t, "", func() string {
		if resp = brokertest.Call[kmsg.Response](c, req); anyError.MatchString(asJSON(resp)) {
			return asJSON(resp)
		}
		return ""
	})
	return resp
}

func aclFor(user string, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}
}

func grant(t *testing.T, c *brokertest.Conn, user string, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) {
	t.Helper()
	succeed(t, c, aclFor(user, op, kind, name))
}

func TestADenialIsTheSameWhetherOrNotTheTopicExists(t *testing.T) {
	e := newEstate(t)
	grant(t, e.alice, "bob", kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, "*")
	grant(t, e.alice, "bob", kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, "*")
	bob := loggedIn(t, e.broker, "bob")
	attempts := e.attempts()
	answers := func() (all []string) {
		for key := range kmsg.Key(kmsg.MaxKey) {
			if a, ok := attempts[key]; ok && strings.Contains(asJSON(a.Request), `"t"`) {
				all = append(all, key.Name()+asJSON(brokertest.Call[kmsg.Response](bob, a.Request)))
			}
		}
		return all
	}
	existing := answers()
	succeed(t, e.alice, attempts[kmsg.DeleteTopics].Request)
	for i, answer := range answers() {
		if answer != existing[i] {
			t.Errorf("with the topic: %s\nwithout: %s", existing[i], answer)
		}
	}
	if len(existing) < 20 {
		t.Errorf("only %d requests name the topic", len(existing))
	}
}

func TestACLsSurviveARestartAndARevocationReachesAFetchSession(t *testing.T) {
	e := newEstate(t)
	grant(t, e.alice, "bob", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "t")
	e.broker.Restart()
	alice, bob := loggedIn(t, e.broker, "alice"), loggedIn(t, e.broker, "bob")
	req := fetchRequest("t", 1)
	req.SessionEpoch, req.MaxWaitMillis = 0, 0
	req.SessionID = succeed(t, bob, req).(*kmsg.FetchResponse).SessionID
	req.SessionEpoch, req.Topics = 1, nil
	expectCode(t, brokertest.Call[*kmsg.FetchResponse](alice, req).ErrorCode, kerr.FetchSessionIDNotFound)

	succeed(t, alice, fill[kmsg.DeleteACLsRequest](`{"Version": 3, "Filters": [{%s}]}`, everyACL))
	expectCode(t, fetched(bob, req)[0].ErrorCode, kerr.TopicAuthorizationFailed)
	awaitInLog(t, e.broker.Log, `msg="denied a request" principal=User:bob host=127.0.0.1 operation=Read resource=Topic:t`)
}

func TestARegularExpressionMatchesOnlyTopicsThatItsMemberMayDescribe(t *testing.T) {
	e := newEstate(t)
	createdTopics(e.alice, false, askedTopic{Topic: "top-secret", NumPartitions: 1, ReplicationFactor: 1})
	grant(t, e.alice, "bob", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "t")
	grant(t, e.alice, "bob", kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, "new")
	join := fill[kmsg.ConsumerGroupHeartbeatRequest](`{"Version": 1, "Group": "new", "MemberID": "m", "RebalanceTimeoutMillis": 60000, "SubscribedTopicRegex": "t.*", "Topics": []}`)
	given := succeed(t, loggedIn(t, e.broker, "bob"), join).(*kmsg.ConsumerGroupHeartbeatResponse).Assignment.Topics
	if len(given) != 1 || given[0].TopicID != e.topicID {
		t.Errorf("bob is given %+v", given)
	}
}

func TestAFollowerNeedsClusterAction(t *testing.T) {
	c := brokertest.StartCluster(t, klamm.Config{Brokers: 2, Settings: map[string]string{"authorizer.class.name": standardAuthorizer, "allow.everyone.if.no.acl.found": "true"}})
	leader := c.Dial(1)
	grant(t, leader, "ANONYMOUS", kmsg.ACLOperationAlter, kmsg.ACLResourceTypeCluster, "kafka-cluster") // which closes the cluster to all else
	c.CreateTopic("t", []int32{1, 2})
	awaitInLog(t, c.Log, "denied a request that only brokers send")
	write := produceRequest("t", 0, batchOf("a"))
	write.Acks = 1
	succeed(t, leader, write)
	read := func() string {
		req := fetchRequest("t", 0)
		req.MaxWaitMillis = 0
		return fmt.Sprint(valuesIn(t, fetched(leader, req)[0].RecordBatches))
	}
	if got := read(); got != "[]" {
		t.Errorf("%s was replicated", got)
	}
	grant(t, leader, "ANONYMOUS", kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, "kafka-cluster")
	brokertest.Await(t, "[a]", read)
}
