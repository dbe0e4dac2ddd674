package peer

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// logIn runs a SASL exchange, before the first call and whenever half of a login's lifetime has passed.
func (c *Conn) logIn() error {
	if c.login == nil || c.loggedIn && (c.renewAt.IsZero() || time.Now().Before(c.renewAt)) {
		return nil
	}
	began, offer := time.Now(), &kmsg.SASLHandshakeResponse{Version: 1}
	if err := c.exchange(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: c.login.Name()}, offer, 0, smallResponse); err != nil {
		return err
	}
	if err := kerr.ErrorForCode(offer.ErrorCode); err != nil {
		return fmt.Errorf("broker %d refuses a login with %s: %w", c.id, c.login.Name(), err)
	}
	session, token, err := c.login.Authenticate(context.Background(), "")
	for done := false; !done && err == nil; {
		answer := &kmsg.SASLAuthenticateResponse{Version: 2}
		if err := c.exchange(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token}, answer, 0, smallResponse); err != nil {
			return err
		}
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return fmt.Errorf("broker %d refuses this broker's login: %w", c.id, err)
		}
		if c.renewAt = (time.Time{}); answer.SessionLifetimeMillis > 0 {
			c.renewAt = began.Add(time.Duration(answer.SessionLifetimeMillis) * time.Millisecond / 2)
		}
		done, token, err = session.Challenge(answer.SASLAuthBytes)
	}
	c.loggedIn = err == nil
	return err
}
