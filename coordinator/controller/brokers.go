// Package controller makes the cluster's decisions: where replicas go, and who leads.
//
// Every function is a pure change to a metadata draft. It does no I/O and reads no clock, so any broker may run it,
// and run it again when another commit came first. One that may outgrow a commit returns metadata.ErrUnfinished
// after a step that leaves a valid image, and continues from there.
package controller

import (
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
func Register(d *metadata.Draft, b metadata.Broker) metadata.Incarnation {
	b.Epoch, b.Fenced = d.Revision, true
	d.PutBroker(b)
	return b.Incarnation
}

// Unfence lets a broker lead, unless a later run has replaced this one.
func Unfence(d *metadata.Draft, run metadata.Incarnation) {
	if b := d.Broker(run.ID); b != nil && b.Incarnation == run && b.Fenced {
		live := *b
		live.Fenced = false
		d.PutBroker(live)
	}
}
