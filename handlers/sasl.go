package handlers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/wire"
)

// login is what a connection remembers of SASL. While an exchange is under way, its call has no principal.
type login struct {
	exchange  *auth.Login
	mechanism string
	renewing  string // the principal that a second login must come to (KIP-368)
}

// saslHandshake picks the mechanism. After v0 the tokens travel bare, and after v1 in SaslAuthenticate.
func (h *Handlers) saslHandshake(_ context.Context, call *wire.Call, req *kmsg.SASLHandshakeRequest) wire.Reply {
	resp := req.ResponseKind().(*kmsg.SASLHandshakeResponse)
	listener, l := h.listeners[call.Listener], &stateOf(call).login
	if resp.SupportedMechanisms = listener.Mechanisms; len(listener.Mechanisms) == 0 {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return wire.Reply{Response: resp}
	}
	refuse := func(code *kerr.Error, format string, args ...any) wire.Reply {
		resp.ErrorCode = code.Code
		return wire.Reply{Response: resp, Hangup: fmt.Errorf(format, args...)}
	}
	exchange := listener.Begin(req.Mechanism, h.cluster.Image())
	switch {
	case l.exchange != nil:
		return refuse(kerr.IllegalSaslState, "the client began a login in the middle of another")
	case exchange == nil:
		return refuse(kerr.UnsupportedSaslMechanism, "the client asked for the SASL mechanism %.100q, and the listener has %v", req.Mechanism, listener.Mechanisms)
	case l.mechanism != "" && l.mechanism != req.Mechanism:
		return refuse(kerr.IllegalSaslState, "the client logged in with %s, and cannot change to %s", l.mechanism, req.Mechanism)
	}
	*l, call.Principal = login{exchange, req.Mechanism, call.Principal}, ""
	if req.Version > 0 {
		return wire.Reply{Response: resp}
	}
	return wire.Reply{Response: resp, Tokens: func(ctx context.Context, token []byte) ([]byte, error) { return h.stepLogin(ctx, call, token) }}
}

func (h *Handlers) saslAuthenticate(ctx context.Context, call *wire.Call, req *kmsg.SASLAuthenticateRequest) wire.Reply {
	resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	l := stateOf(call).login
	if l.exchange == nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.IllegalSaslState.Code, new("no login is under way, or this listener needs none")
		if call.Principal == "" {
			return wire.Reply{Response: resp, Hangup: errors.New("the client sent SaslAuthenticate before SaslHandshake")}
		}
		return wire.Reply{Response: resp}
	}
	answer, err := h.stepLogin(ctx, call, req.SASLAuthBytes)
	if err != nil {
		// Clients' retry logic and their users know a failed login by Kafka's first two words.
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("Authentication failed: invalid credentials for "+l.mechanism)
		if refusal, ok := errors.AsType[auth.Refusal](err); ok {
			resp.ErrorMessage = &refusal.Message
		}
		return wire.Reply{Response: resp, Hangup: err}
	}
	if resp.SASLAuthBytes = answer; call.Principal != "" {
		resp.SessionLifetimeMillis = l.exchange.Lifetime.Milliseconds()
	}
	return wire.Reply{Response: resp}
}

// stepLogin gives the call its principal after the last step.
func (h *Handlers) stepLogin(ctx context.Context, call *wire.Call, token []byte) ([]byte, error) {
	l := &stateOf(call).login
	answer, err := l.exchange.Step(ctx, token)
	principal := l.exchange.Principal
	if err == nil && principal != "" && l.renewing != "" && principal != l.renewing {
		err = fmt.Errorf("the connection is that of %.200q, and cannot pass to %.200q", l.renewing, principal)
	}
	if err != nil {
		select {
		case <-time.After(config.FailedLoginDelay.Of(h.settings)): // slows guessing
		case <-ctx.Done():
		}
		return nil, fmt.Errorf("a login with %s failed: %w", l.mechanism, err)
	}
	if principal != "" {
		if call.Principal, call.Expires = principal, (time.Time{}); l.exchange.Lifetime > 0 {
			call.Expires = time.Now().Add(l.exchange.Lifetime)
		}
		l.exchange = nil
	}
	return answer, nil
}
