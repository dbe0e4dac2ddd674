// Package controller makes the cluster's decisions: where replicas go, and who leads.
//
// Every function is a pure change to a metadata draft. It does no I/O and reads no clock, so any broker may run it,
// and run it again when another commit came first. One that may outgrow a commit returns metadata.ErrUnfinished
// after a step that leaves a valid image, and continues from there.
package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

// Found names the cluster in a store that has none yet.
func Found(d *metadata.Draft, clusterID string, storeID uuid.UUID) {
	if d.Cluster.Format == 0 {
		d.PutCluster(metadata.Cluster{Format: metadata.Format, ID: clusterID, StoreID: storeID})
	}
}

// Register records a new run of a broker. It starts fenced, so that what its last run led gets a new leader epoch.
// cleanEpoch is the epoch of the run that closed its data folder cleanly, if one did.
func Register(d *metadata.Draft, b metadata.Broker, cleanEpoch int64) metadata.Incarnation {
	switch last := d.Broker(b.ID); {
	case last == nil || last.Directory != b.Directory || last.Lost == metadata.LostAll:
		b.Lost = metadata.LostAll
	case last.Epoch != cleanEpoch || last.Lost == metadata.LostTail:
		b.Lost = metadata.LostTail
	}
	b.Epoch, b.Fenced = d.Revision, true
	putBroker(d, b)
	return b.Incarnation
}

// Unfence lets a run lead, once every partition has taken its restart into account.
func Unfence(d *metadata.Draft, run metadata.Incarnation) error {
	if b, ok := registration(d, run); ok && b.Fenced {
		if err := Settle(d); err != nil {
			return err
		}
		b.Fenced, b.Lost = false, ""
		putBroker(d, b)
	}
	return Settle(d)
}

// Fence takes a run out of service. Settle then moves its partitions.
func Fence(d *metadata.Draft, run metadata.Incarnation) {
	if b, ok := registration(d, run); ok && !b.Fenced {
		b.Fenced, b.Suspected = true, 0
		putBroker(d, b)
	}
}

// Suspect records that a live broker cannot reach another.
func Suspect(d *metadata.Draft, accuser, run metadata.Incarnation) {
	if b, ok := registration(d, run); ok && !b.Fenced && b.Suspected == 0 && d.LiveRun(accuser) {
		b.Suspected = d.Revision
		putBroker(d, b)
	}
}

// Acquit is a suspect's answer that it is alive.
func Acquit(d *metadata.Draft, run metadata.Incarnation) {
	if b, ok := registration(d, run); ok && b.Suspected != 0 {
		b.Suspected = 0
		putBroker(d, b)
	}
}

// Convict fences a run that has not answered the suspicion of that revision.
func Convict(d *metadata.Draft, run metadata.Incarnation, suspected int64) {
	if b, ok := registration(d, run); ok && b.Suspected == suspected {
		Fence(d, run)
	}
}

// Unregister forgets a broker that is gone for good. Partitions still name it, and no longer trust it.
func Unregister(d *metadata.Draft, id int32) error {
	switch {
	case d.Broker(id) == nil:
		return errcode.New(kerr.BrokerIDNotRegistered, "broker %d is not registered", id)
	case d.Live(id):
		return errcode.New(kerr.InvalidRequest, "broker %d is running: stop it first", id)
	}
	d.DeleteBroker(id)
	return nil
}

// registration returns a copy of a run's, unless a later run has replaced it.
func registration(d *metadata.Draft, run metadata.Incarnation) (metadata.Broker, bool) {
	if b := d.Broker(run.ID); b != nil && b.Incarnation == run {
		return *b, true
	}
	return metadata.Broker{}, false
}

// putBroker also elects the controller: it stays for as long as it is live, and then the lowest live id follows.
func putBroker(d *metadata.Draft, b metadata.Broker) {
	d.PutBroker(b)
	if d.Live(d.Controller.ID) {
		return
	}
	next := metadata.NoBroker
	if live := d.LiveBrokers(); len(live) > 0 {
		next = live[0].ID
	}
	if next != d.Controller.ID {
		d.PutController(metadata.Controller{ID: next, Epoch: d.Controller.Epoch + 1})
	}
}
