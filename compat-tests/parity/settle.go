//go:build compat

package parity

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka answers an admin request when its controller has stored the change, and its broker applies it later.

// changesMetadata lists the APIs after which a scenario waits for that.
var changesMetadata = []kmsg.Key{
	kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
	kmsg.AlterPartitionAssignments, kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials, kmsg.CreateACLs, kmsg.DeleteACLs,
}

func mayHaveChangedMetadata(req kmsg.Request, resp kmsg.Response) bool {
	if resp == nil || !slices.Contains(changesMetadata, kmsg.Key(req.Key())) {
		return false
	}
	if only := reflect.ValueOf(req).Elem().FieldByName("ValidateOnly"); only.IsValid() && only.Bool() {
		return false
	}
	return anySuccess(reflect.ValueOf(resp).Elem())
}

func anySuccess(v reflect.Value) (found bool) {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			found = found || anySuccess(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			found = found || field.Name == "ErrorCode" && value.IsZero() || anySuccess(value)
		}
	}
	return found
}

// barrier counts in a setting of a topic of its own, on Kafka alone.
type barrier struct {
	conn  *conn
	topic string
	count int
}

// pass returns when Kafka has applied every change so far. Kafka shows a change before its partitions and
// coordinators act on it, but finishes one before it shows the next. So this makes two, and watches each appear.
func (b *barrier) pass() error {
	const setting = "retention.ms"
	resource := resource{kmsg.ConfigResourceTypeTopic, b.topic}
	for range 2 {
		b.count++
		assignment := setting + "=" + strconv.Itoa(b.count)
		var change kmsg.Request = alter(resource, assignment)
		if b.count == 1 {
			change = createTopics(newTopic(b.topic, 1, 1, assignment))
			change.SetVersion(2)
		}
		if resp, err := b.conn.call(change); err != nil {
			return err
		} else if !mayHaveChangedMetadata(change, resp) {
			return fmt.Errorf("the barrier was refused: %s", brief(resp))
		}
		look := describeConfigs(resource, setting)
		look.Version = 1
		err := b.conn.poll(look, func(resp kmsg.Response) bool {
			configs := resp.(*kmsg.DescribeConfigsResponse).Resources[0].Configs
			return len(configs) == 1 && *configs[0].Value == strconv.Itoa(b.count)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitCoordinators has the offsets topic made, and waits until each of its partitions is loaded.
func awaitCoordinators(c *conn) error {
	err := c.poll(&kmsg.FindCoordinatorRequest{CoordinatorKey: "any"}, func(resp kmsg.Response) bool {
		return resp.(*kmsg.FindCoordinatorResponse).ErrorCode == 0
	})
	if err != nil {
		return err
	}
	everyPartition := &kmsg.DescribeGroupsRequest{}
	for hash := range rune(50) {
		everyPartition.Groups = append(everyPartition.Groups, string('0'+hash))
	}
	return c.poll(everyPartition, func(resp kmsg.Response) bool {
		return !slices.ContainsFunc(resp.(*kmsg.DescribeGroupsResponse).Groups, func(g kmsg.DescribeGroupsResponseGroup) bool { return g.ErrorCode != 0 })
	})
}

// awaitTransactions is awaitCoordinators for transactions. It also uses up producer id 0, which errors show for none.
func awaitTransactions(c *conn) error {
	everyPartition := &kmsg.DescribeTransactionsRequest{}
	for hash := range rune(50) {
		everyPartition.TransactionalIDs = append(everyPartition.TransactionalIDs, string('0'+hash))
	}
	succeeded := func(resp kmsg.Response) bool { return anySuccess(reflect.ValueOf(resp).Elem()) }
	return errors.Join(
		c.poll(&kmsg.InitProducerIDRequest{}, succeeded),
		c.poll(&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorType: 1, CoordinatorKey: "any"}, succeeded),
		c.poll(everyPartition, func(resp kmsg.Response) bool {
			return !slices.ContainsFunc(resp.(*kmsg.DescribeTransactionsResponse).TransactionStates, func(t kmsg.DescribeTransactionsResponseTransactionState) bool {
				return t.ErrorCode != kerr.TransactionalIDNotFound.Code
			})
		}),
	)
}
