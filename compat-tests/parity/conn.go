//go:build compat

package parity

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// conn sends requests exactly as given. It dials when needed, so it outlives a hang-up.
type conn struct {
	addr, clientID string
	logsIn         bool
	socket         net.Conn
	correlationID  int32
}

func (c *conn) call(req kmsg.Request) (kmsg.Response, error) {
	if err := c.write(req); err != nil {
		return nil, err
	}
	return c.read(req)
}

func (c *conn) write(req kmsg.Request) (err error) {
	if c.socket == nil {
		if c.socket, err = net.Dial("tcp", c.addr); err != nil {
			return err
		}
		if c.logsIn {
			if err := c.logIn(); err != nil {
				return err
			}
		}
	}
	c.correlationID++
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(c.clientID)).AppendRequest(nil, req, c.correlationID)
	if frame == nil {
		return errors.New("the request cannot be encoded")
	}
	if err := c.socket.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	if _, err = c.socket.Write(frame); hungUp(err) {
		return nil // read reports it
	}
	return err
}

func (c *conn) logIn() error {
	for _, req := range []kmsg.Request{
		&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"},
		&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00" + password)},
	} {
		if resp, err := c.call(req); err != nil || resp == nil || !anySuccess(reflect.ValueOf(resp).Elem()) {
			return errors.Join(fmt.Errorf("the login was refused: %s", brief(resp)), err)
		}
	}
	return nil
}

// read returns the response to the last request, or nil if the broker closed the connection instead.
func (c *conn) read(req kmsg.Request) (kmsg.Response, error) {
	var size uint32
	if err := binary.Read(c.socket, binary.BigEndian, &size); hungUp(err) {
		c.close()
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	frame := kbin.Reader{Src: make([]byte, size)}
	if _, err := io.ReadFull(c.socket, frame.Src); err != nil {
		return nil, err
	}
	if id := frame.Int32(); id != c.correlationID {
		return nil, fmt.Errorf("the answer to request %d has the correlation id %d", c.correlationID, id)
	}
	resp := req.ResponseKind()
	if req.Key() != kmsg.ApiVersions.Int16() && resp.IsFlexible() {
		kmsg.SkipTags(&frame)
	}
	return resp, resp.ReadFrom(frame.Src)
}

func (c *conn) close() {
	if c.socket != nil {
		_ = c.socket.Close()
		c.socket = nil
	}
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// poll repeats a request until its response is as wanted.
func (c *conn) poll(req kmsg.Request, wanted func(kmsg.Response) bool) error {
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(3 * time.Millisecond) {
		resp, err := c.call(req)
		switch {
		case err != nil || resp != nil && wanted(resp):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("after %v, %s still answers %s", harness.Patience, c.addr, brief(resp))
		}
	}
}
