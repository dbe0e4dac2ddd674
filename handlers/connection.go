package handlers

import "github.com/klamm/klamm/wire"

// connection is what the handlers remember of a client from one request to the next.
type connection struct {
	login   login
	refused refusedFirstBatch
	logged  loggedRefusal
}

// stateOf is for the connection's own goroutine.
func stateOf(call *wire.Call) *connection {
	if call.State == nil {
		call.State = new(connection)
	}
	return call.State.(*connection)
}
