// Package zookeeper is the metadata store of a cluster. Its znodes are all below CHROOT/klamm:
//
//	revision            the store's random id, its revision, and the token of the commit that made it
//	notices/REVISION    what a recent commit wrote, with its token and that of the commit before
//	live/ID.EPOCH       ephemeral: a run of a broker that is present
//	anything else       a document, or empty if it is only the parent of documents
//
// A commit is one Multi that sets revision if its version is unchanged, writes the documents and adds a notice.
// Readers watch revision and follow the notices. One that finds them pruned loads every document.
//
// With Security.SetACL, CHROOT/klamm and all below it are for the brokers' identity alone.
package zookeeper
