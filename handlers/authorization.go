package handlers

import (
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/wire"
)

// guard tells what clients may do. A broker without an authorizer has a nil one.
type guard struct {
	policy acl.Policy
	image  func() *metadata.Image
	logger *slog.Logger

	clientDenials, brokerDenials denialLog

	indexing sync.Mutex
	indexed  atomic.Pointer[rights]
}

// rights is the authorizer for an image's ACLs. Later images share it, and its revision, until an ACL changes.
type rights struct {
	*acl.Authorizer
	from     metadata.Collection[acl.ACL]
	revision int64
}

func newGuard(o Options) *guard {
	if config.Authorizer.Of(o.Settings) == "" {
		return nil
	}
	policy := acl.Policy{SuperUsers: config.SuperUsers.Of(o.Settings), AllowIfNone: config.AllowIfNoACL.Of(o.Settings)}
	return &guard{policy: policy, image: o.Cluster.Image, logger: o.Logger}
}

func (g *guard) rights() *rights {
	if r := g.indexed.Load(); r != nil && r.from == g.image().ACLs {
		return r
	}
	g.indexing.Lock()
	defer g.indexing.Unlock()
	r, image := g.indexed.Load(), g.image()
	if r == nil || r.from != image.ACLs {
		r = &rights{acl.New(g.policy, image.ACLs.Values()), image.ACLs, image.Revision}
		g.indexed.Store(r)
	}
	return r
}

// caller is a client, with the ACLs at the time of its request. The zero value may do everything.
type caller struct {
	acl.Client
	guard  *guard
	rights *rights
}

func (g *guard) caller(call *wire.Call) caller {
	if g == nil {
		return caller{}
	}
	c := caller{acl.Client{Principal: call.Principal}, g, g.rights()}
	if remote, ok := call.RemoteAddr.(*net.TCPAddr); ok {
		c.Addr = remote.AddrPort().Addr().Unmap().WithZone("")
	}
	return c
}

// may is for filtering a list, and for a right that another can stand in for. It logs nothing.
func (c caller) may(op acl.Operation, kind acl.ResourceType, name string) bool {
	return c.guard == nil || c.rights.Allows(c.Client, op, kind, name)
}

func (c caller) sees(topic string) bool { return c.may(acl.Describe, acl.Topic, topic) }

var denialCodes = map[acl.ResourceType]*kerr.Error{
	acl.Topic: kerr.TopicAuthorizationFailed, acl.Group: kerr.GroupAuthorizationFailed,
	acl.Cluster: kerr.ClusterAuthorizationFailed, acl.TransactionalID: kerr.TransactionalIDAuthorizationFailed,
}

// need logs a denial, and returns its error. That leaves out the name, which the client may know only by an id.
func (c caller) need(op acl.Operation, kind acl.ResourceType, name string) error {
	if c.may(op, kind, name) {
		return nil
	}
	c.guard.logDenial(denial{c.Client, op, kind, name})
	return errcode.New(denialCodes[kind], "this client is not authorized for %s on this %s", op, kind)
}

func (c caller) needCluster(op acl.Operation) error { return c.need(op, acl.Cluster, acl.ClusterName) }

// needTopic is for the APIs whose newer versions name a topic by its id. It refuses an unknown id itself, since the
// handler might find it a moment later.
func (c caller) needTopic(op acl.Operation, byID bool, name string, id uuid.UUID) error {
	if byID {
		t := c.guard.image().TopicByID(id)
		if t == nil {
			return kerr.UnknownTopicID
		}
		name = t.Name
	}
	return c.need(op, acl.Topic, name)
}

// needCreate is met by the right on the cluster too.
func (c caller) needCreate(topic string) error {
	if c.may(acl.Create, acl.Cluster, acl.ClusterName) {
		return nil
	}
	return c.need(acl.Create, acl.Topic, topic)
}

// narrow clears the operations that the caller may not do, in a field of authorized operations that was asked for.
func (c caller) narrow(operations *int32, kind acl.ResourceType, name string) {
	if *operations == math.MinInt32 {
		return
	}
	if kind == acl.Cluster && !c.may(acl.Describe, kind, name) {
		*operations = 0
	}
	for code, op := range acl.Operations {
		if *operations&(1<<code) != 0 && !c.may(op, kind, name) {
			*operations &^= 1 << code
		}
	}
}
