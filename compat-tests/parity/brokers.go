//go:build compat

package parity

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/proctest"
)

// The sides of a comparison.
const (
	kafka = iota
	klamm
)

var sideNames = [2]harness.Kind{kafka: harness.Kafka, klamm: harness.Klamm}

// sharedSettings are those without which a lone Kafka has no groups or transactions, or slow ones.
var sharedSettings = map[string]string{
	"offsets.topic.replication.factor": "1", "group.initial.rebalance.delay.ms": "0",
	"transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1",
}

// authorizerSettings make a super user of whoever does not log in, and add one user who does.
var authorizerSettings = map[string]string{
	"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
	"sasl.enabled.mechanisms": "PLAIN",
	"listener.name.sasl_plaintext.plain.sasl.jaas.config": fmt.Sprintf(
		"org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;", user, password),
}

const user, password = "alice", "secret"

type versionRange struct{ min, max int16 }

// pair is a Kafka and a Klamm with the same settings.
type pair struct {
	addrs   [2]string
	logins  [2]string // where the user logs in, if they have an authorizer
	served  [2]map[kmsg.Key]versionRange
	started [2]*harness.Broker // nil for a Kafka that was running already
}

// startPair starts both brokers, or only Klamm if PARITY_KAFKA has the address of a Kafka.
func startPair() (*pair, error) {
	p := &pair{addrs: [2]string{kafka: os.Getenv("PARITY_KAFKA")}}
	return p, p.startBoth()
}

// startAuthorizingPair starts two brokers that have an authorizer.
func startAuthorizingPair() (*pair, error) {
	p := &pair{}
	addrs, err := proctest.FreeAddrs(len(p.logins))
	if err != nil {
		return p, err
	}
	p.logins = [2]string(addrs)
	return p, p.startBoth()
}

func (p *pair) startBoth() error {
	var errs [2]error
	var starting sync.WaitGroup
	for side := range p.addrs {
		starting.Go(func() { errs[side] = p.start(side) })
	}
	starting.Wait()
	return errors.Join(errs[:]...)
}

func (p *pair) start(side int) error {
	if p.addrs[side] == "" {
		options := harness.Options{Kind: sideNames[side], Settings: maps.Clone(sharedSettings)}
		if p.logins[side] != "" {
			options.Listener = "SASL_PLAINTEXT://" + p.logins[side]
			maps.Copy(options.Settings, authorizerSettings)
		}
		broker, err := harness.Start(options)
		if err != nil {
			return err
		}
		p.started[side], p.addrs[side] = broker, broker.Addr
	}
	c := &conn{addr: p.addrs[side], clientID: "parity"}
	defer c.close()
	resp, err := c.call(kmsg.NewPtrApiVersionsRequest())
	if err != nil || resp == nil {
		return errors.Join(fmt.Errorf("%s does not list its APIs", sideNames[side]), err)
	}
	p.served[side] = map[kmsg.Key]versionRange{}
	for _, api := range resp.(*kmsg.ApiVersionsResponse).ApiKeys {
		p.served[side][kmsg.Key(api.ApiKey)] = versionRange{api.MinVersion, api.MaxVersion}
	}
	return errors.Join(awaitCoordinators(c), awaitTransactions(c))
}

// shared returns the versions of an API that both brokers advertise.
func (p *pair) shared(key kmsg.Key) (versions []int16) {
	a, inKafka := p.served[kafka][key]
	b, inKlamm := p.served[klamm][key]
	for v := max(a.min, b.min); inKafka && inKlamm && v <= min(a.max, b.max); v++ {
		versions = append(versions, v)
	}
	return versions
}

// close fails if Klamm has died or does not stop cleanly.
func (p *pair) close() (err error) {
	if b := p.started[klamm]; b != nil {
		err = b.Stop()
	}
	for _, b := range p.started {
		if b != nil {
			err = errors.Join(err, b.Close())
		}
	}
	return err
}
