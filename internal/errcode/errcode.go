// Package errcode joins Kafka's error codes to messages that name the cause.
package errcode

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type coded struct {
	code  *kerr.Error
	cause error
}

func (e *coded) Error() string   { return e.cause.Error() }
func (e *coded) Unwrap() []error { return []error{e.code, e.cause} }

// New returns an error that reads as the formatted message and matches code under errors.Is.
func New(code *kerr.Error, format string, args ...any) error {
	return &coded{code: code, cause: fmt.Errorf(format, args...)}
}

// Of returns the code that a response carries for err: 0 for nil, and UNKNOWN_SERVER_ERROR if err has none.
func Of(err error) int16 {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Code
	}
	return kerr.UnknownServerError.Code
}

// Messages may quote a client's text, and older protocol versions cannot carry a string above 32,767 bytes.
const maxMessageRunes = 2000

// Message returns the text that a response carries for err, which is null for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	return new(fmt.Sprintf("%.*s", maxMessageRunes, err.Error()))
}
