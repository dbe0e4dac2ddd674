// Package remote works on any Kafka cluster as a client, for the commands at the terminal.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Target says how to reach a cluster.
type Target struct {
	Bootstrap string
	// Properties have the names of Java's client or of librdkafka. Only those about TLS and SASL count.
	Properties map[string]string
	// Timeout bounds the first connection, each admin call and each record's delivery.
	Timeout time.Duration
	// Patient waits that long for a broker that is not up yet, as Kafka's tools do.
	Patient bool
}

// Client is a connection to a cluster.
type Client struct {
	kafka   *kgo.Client
	admin   *kadm.Client
	options []kgo.Opt
	timeout time.Duration
}

// Connect returns once a broker has answered, and the address that it advertises works too.
func Connect(ctx context.Context, t Target) (*Client, error) {
	c, err := newClient(t)
	if err != nil {
		return nil, err
	}
	err = c.greet(ctx, t.Bootstrap)
	for began := time.Now(); t.Patient && unreachable(err) && ctx.Err() == nil && time.Since(began) < t.Timeout; {
		time.Sleep(100 * time.Millisecond)
		err = c.greet(ctx, t.Bootstrap)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Probe asks the first broker for ApiVersions, which needs neither a login nor an advertised address that works.
func Probe(ctx context.Context, t Target) error {
	c, err := newClient(t)
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	if _, err := apiVersions(ctx, c.kafka.SeedBrokers()[0]); err != nil {
		return fmt.Errorf("cannot use %s: %w. %s", t.Bootstrap, err, connectionAdvice(err))
	}
	return nil
}

func apiVersions(ctx context.Context, broker *kgo.Broker) ([]kmsg.ApiVersionsResponseApiKey, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "klamm", "1"
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	return resp.ApiKeys, kerr.ErrorForCode(resp.ErrorCode)
}

func newClient(t Target) (*Client, error) {
	options, err := security(t.Properties)
	if err != nil {
		return nil, err
	}
	seeds := strings.FieldsFunc(t.Bootstrap, func(r rune) bool { return r == ',' || r == ' ' })
	for i, seed := range seeds {
		if _, address, named := strings.Cut(seed, "://"); named {
			seeds[i] = address
		}
	}
	c := &Client{timeout: t.Timeout}
	options = append(options, kgo.SeedBrokers(seeds...), kgo.ClientID("klamm"), kgo.DisableClientMetrics(),
		kgo.RetryTimeout(t.Timeout), kgo.MetadataMinAge(50*time.Millisecond))
	c.options = options
	if c.kafka, err = kgo.NewClient(c.options...); err != nil {
		return nil, fmt.Errorf("bootstrap servers %q: %w", t.Bootstrap, err)
	}
	c.admin = kadm.NewClient(c.kafka)
	c.admin.SetTimeoutMillis(int32(t.Timeout.Milliseconds()))
	return c, nil
}

func (c *Client) greet(ctx context.Context, bootstrap string) error {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	var resp *kmsg.MetadataResponse
	var err error
	for _, seed := range c.kafka.SeedBrokers() {
		if resp, err = req.RequestWith(ctx, seed); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("cannot use %s: %w. %s", bootstrap, err, connectionAdvice(err))
	}
	for _, b := range resp.Brokers {
		if _, err = apiVersions(ctx, c.kafka.Broker(int(b.NodeID))); err == nil {
			return nil
		}
		err = fmt.Errorf("%s answers, but broker %d says that it is at %s:%d: %w. Set the broker's advertised.listeners to an address that works from here",
			bootstrap, b.NodeID, b.Host, b.Port, err)
	}
	return err
}

func unreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

func connectionAdvice(err error) string {
	switch {
	case unreachable(err):
		return "Is a broker running there? Name another with --bootstrap-server"
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "Check the user, the password and the mechanism"
	case strings.Contains(err.Error(), "x509:"):
		return "Name the authority that signed the broker's certificate, and use a host that the certificate lists"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, io.ErrUnexpectedEOF):
		return "Is that a Kafka listener?"
	}
	return "Check whether that listener needs TLS, a client certificate or a login"
}

// Close closes the connections.
func (c *Client) Close() { c.kafka.Close() }

func (c *Client) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.timeout)
}

var advice = map[*kerr.Error]string{
	kerr.UnknownTopicOrPartition:    "`klamm topic list` shows the topics that exist",
	kerr.GroupIDNotFound:            "`klamm group list` shows the groups that exist",
	kerr.NonEmptyGroup:              "Stop its consumers first",
	kerr.InvalidReplicationFactor:   "Ask for no more replicas than there are brokers",
	kerr.TopicAuthorizationFailed:   "Log in as a user whom the ACLs allow this",
	kerr.GroupAuthorizationFailed:   "Log in as a user whom the ACLs allow this",
	kerr.ClusterAuthorizationFailed: "Log in as a user whom the ACLs allow this",
	kerr.MessageTooLarge:            "Raise the topic's max.message.bytes",
}

// refusal is a broker's error in its own words, with what to do about it.
type refusal struct {
	code *kerr.Error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.code }

// explain says what an error is about, such as a topic. The broker's message is optional.
func explain(kind, name string, err error, message ...string) error {
	if err == nil {
		return nil
	}
	code, fromBroker := errors.AsType[*kerr.Error](err)
	if !fromBroker {
		return fmt.Errorf("%s %q: %w", kind, name, err)
	}
	text := fmt.Sprintf("%s %q: %s (%s)", kind, name, strings.TrimSuffix(cmp.Or(strings.Join(message, ""), code.Description), "."), code.Message)
	if advice[code] != "" {
		text += ". " + advice[code]
	}
	return refusal{code, text}
}
