// Package log keeps partitions on disk, in Kafka's file formats. A Dir is a broker's data folder, and a Log is one
// partition in it: a run of segments, with the state of its idempotent producers and its leader epochs.
//
// # Durability
//
// Append writes to the page cache. A batch survives a power cut once the log's recovery point has passed it, which
// happens through Sync, by flush.ms, soon after its segment rolls, and at Close. Then Open finds it again or reports
// damage. Of the rest, Open keeps the longest run of whole batches and cuts off what follows.
//
// A checkpoint syncs the log and then writes its manifest, which describes every segment up to that offset. Open
// believes the manifest, and scans only what came later.
//
// Retention, compaction and truncation take effect when a manifest with the new list of segments is saved, so a crash
// finds each of them done or not begun. Readers keep the segments that they hold.
//
// # Transactions
//
// The producers' state says which transactions are open. Each aborted one has an entry in the .txnindex of its marker's
// segment, and each segment knows where the oldest transaction starts that was open when it began. That tells a fetch
// how far ahead to look for aborts, and a rebuild how far back to read.
//
// # Failure
//
// The first write or sync that fails closes a log to appends, and it stays readable. Damage in synced data takes it
// offline and changes no byte. Either lasts until the next Open, is logged once, and touches no other log.
//
// # Cost
//
// A log has no folder until its first append. While idle it has no goroutine, timer or descriptor.
//
// # Locks
//
// They are taken in this order: Log.appendMu, Log.syncMu, Log.mu, Dir.tidyMu, Dir.writeMu, Dir.mu. Log.mu is held for
// the write of a batch, and for what must come first, such as saving its epoch or rebuilding an index. Reads and syncs
// of segments do without it. A reader takes Log.appendMu to rebuild a .txnindex. Only Close holds the locks of several
// logs.
package log
