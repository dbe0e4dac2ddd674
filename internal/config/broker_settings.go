package config

import "time"

func broker[T any](name string, k kind[T], byDefault, help string) Setting[T] {
	return define(Broker, name, k, byDefault, help)
}

// Who and where the broker is.
var (
	NodeID = broker("node.id", int32From(0), "1", "This broker's id (--id).").or(
		broker("broker.id", int32From(0), "1", "Another name for node.id."))
	ClusterID = broker("klamm.cluster.id", clusterID, unset, "The id that a new cluster takes; by default a random one. A cluster keeps its id.")
	Rack      = broker("broker.rack", text, unset, "The rack that clients are told of.")
	DataDir   = broker("log.dirs", oneFolder, unset, "The data folder (--data-dir). Only one is supported.").or(
		broker("log.dir", oneFolder, "klamm-data", "Another name for log.dirs."))

	listeners = broker("listeners", listOf(listener), "PLAINTEXT://localhost:9092",
		"Where to listen, as NAME://HOST:PORT (--listen). An empty host means every interface; port 0, any free port.")
	advertisedListeners = broker("advertised.listeners", listOf(listener), unset,
		"The address that each listener's clients are told. By default, the one that they reached.")
	protocolMap = broker("listener.security.protocol.map", text, "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"Each listener's protocol, as NAME:PROTOCOL.")
)

// The cluster.
var (
	ZooKeeper = broker("zookeeper.connect", text, unset,
		"The ZooKeeper servers, as HOST:PORT,HOST:PORT/CHROOT (--zookeeper). Without them the broker runs alone.")
	ZooKeeperSession = broker("zookeeper.session.timeout.ms", intMillis(1000), "6000",
		"How long a silent broker stays in the cluster, and how long its lease lasts.")
	ZooKeeperConnect = broker("zookeeper.connection.timeout.ms", intMillis(1), "30000", "How long start-up tries to reach ZooKeeper.")
	peerListener     = broker("inter.broker.listener.name", text, unset,
		"The listener at which brokers reach each other. By default the one that security.inter.broker.protocol names, or else the first.")
	HTTPHosts = broker("klamm.http.hosts", listOf(text), "",
		"More names by which the HTTP port may be reached, besides addresses, localhost, the machine's name and the listeners' hosts.")
	HintDelay = broker("klamm.hints.delay.ms", intMillis(0), "5000", "How long something must be amiss before it is a hint; 0 for no hints.")

	SuspicionTimeout = broker("klamm.suspicion.timeout.ms", intMillis(1), "500",
		"How long a broker that a peer cannot reach has to show that it is alive.")
	RecoveryWait = broker("klamm.election.wait.ms", intMillis(0), "3000",
		"How long an election by the longest log waits for replicas that are away.")
	AutoRebalance     = broker("auto.leader.rebalance.enable", boolean, "true", "Whether leadership returns to each partition's first replica.")
	RebalanceInterval = broker("leader.imbalance.check.interval.seconds", duration(Long, time.Second, 1), "300", "How often leadership returns to the first replicas.")
)

// Followers.
var (
	ReplicaLag           = broker("replica.lag.time.max.ms", millis(1), "30000", "How long a follower may be behind and stay in the ISR.")
	ReplicaFetchWait     = broker("replica.fetch.wait.max.ms", intMillis(1), "500", "How long a follower's fetch waits for records.")
	ReplicaFetchBytes    = broker("replica.fetch.max.bytes", int32From(0), "1048576", "The most bytes that a follower asks of one partition, apart from the first batch.")
	ReplicaResponseBytes = broker("replica.fetch.response.max.bytes", int32From(0), "10485760", "The most bytes that a follower asks of all partitions together.")
	WatermarkInterval    = broker("replica.high.watermark.checkpoint.interval.ms", millis(1), "5000", "How often high watermarks are saved.")
	ReplicaSelector      = broker("replica.selector.class", oneOf(RackAware, ""), unset,
		"Set to "+RackAware+", it sends consumers to a follower in their client.rack.")

	LeaderThrottle = broker("leader.replication.throttled.rate", longFrom(0), never,
		"The bytes per second that throttled leaders send to followers outside the ISR.").dynamic()
	FollowerThrottle = broker("follower.replication.throttled.rate", longFrom(0), never,
		"The bytes per second that throttled followers outside the ISR fetch.").dynamic()
	_ = broker("replica.alter.log.dirs.io.max.bytes.per.second", longFrom(0), never, "For moves between data folders.").dynamic().ignored()
)

// RackAware is the one replica selector that Kafka comes with.
const RackAware = "org.apache.kafka.common.replica.RackAwareReplicaSelector"

// Connections and requests.
var (
	MaxRequestBytes  = broker("socket.request.max.bytes", intFrom(1), "104857600", "The largest request.")
	ConnectionIdle   = broker("connections.max.idle.ms", millis(-1), "600000", "How long a silent connection stays open; -1 for ever.")
	MaxFetchBytes    = broker("fetch.max.bytes", intFrom(1024), "57671680", "The most bytes of records in a Fetch response, apart from its first batch.")
	MaxFetchSessions = broker("max.incremental.fetch.session.cache.slots", intFrom(0), "1000", "How many fetch sessions are kept.")
	MaxInflatedBytes = broker("klamm.batch.max.inflated.bytes", longFrom(1), "134217728", "The largest size that a compressed batch may inflate to.")
)

// Topics and logs.
var (
	AutoCreateTopics  = broker("auto.create.topics.enable", boolean, "true", "Whether a Metadata request can create a topic.")
	DeleteTopics      = broker("delete.topic.enable", boolean, "true", "Whether topics can be deleted.")
	NumPartitions     = broker("num.partitions", int32From(1), "1", "The partitions of a topic that is created without a count.")
	ReplicationFactor = broker("default.replication.factor", whole[int16](Int, 1, 32767), "1", "The replicas of a topic that is created without a count.")
	FitReplication    = broker("klamm.fit.replication.factor", boolean, "false",
		"Whether a new topic that asks for more replicas than there are brokers gets fewer. `klamm dev` turns it on.")

	CheckpointInterval     = broker("log.flush.offset.checkpoint.interval.ms", intMillis(1), "60000", "How often recovery points are recorded.")
	ProducerExpiry         = broker("producer.id.expiration.ms", intMillis(1), "86400000", "How long a partition remembers a silent producer.")
	ProducerExpiryInterval = broker("producer.id.expiration.check.interval.ms", intMillis(1), "600000", "How often silent producers are looked for.")
	MaxProducers           = broker("klamm.producers.max", longFrom(1), "100000", "The most producers that a broker's partitions remember, beyond 1,000 for each.")
)

// Retention and compaction.
var (
	RetentionInterval = broker("log.retention.check.interval.ms", millis(1), "300000", "How often segments to delete are looked for.")
	CleanerBackoff    = broker("log.cleaner.backoff.ms", millis(1), "15000", "How often logs to compact are looked for.")
	CleanerBytes      = broker("log.cleaner.dedupe.buffer.size", longFrom(1<<10), "134217728", "The most memory for the keys of a compaction. More keys take more passes.")
)

// Kafka's thread pools, which tools resize at run time. Klamm has none.
var (
	_ = broker("background.threads", intFrom(1), "10", forThreads).dynamic().ignored()
	_ = broker("log.cleaner.threads", intFrom(0), "1", forThreads).dynamic().ignored()
	_ = broker("num.io.threads", intFrom(1), "8", forThreads).dynamic().ignored()
	_ = broker("num.network.threads", intFrom(1), "3", forThreads).dynamic().ignored()
	_ = broker("num.recovery.threads.per.data.dir", intFrom(1), "2", forThreads).dynamic().ignored()
	_ = broker("num.replica.fetchers", intFrom(1), "1", forThreads).dynamic().ignored()
)

const forThreads = "The size of one of Kafka's thread pools."

// Consumer groups.
var (
	GroupMinSession   = broker("group.min.session.timeout.ms", intMillis(0), "6000", "The shortest session timeout that a member may ask for.")
	GroupMaxSession   = broker("group.max.session.timeout.ms", intMillis(0), "1800000", "The longest session timeout that a member may ask for.")
	GroupInitialDelay = broker("group.initial.rebalance.delay.ms", intMillis(0), "0", "How long a new group waits for more members. On ZooKeeper the default is Kafka's, 3000.")
	GroupMaxSize      = broker("group.max.size", intFrom(1), "2147483647", "The most members in one group.")
	MaxGroups         = broker("klamm.groups.max", longFrom(1), "50000", "The most groups that one broker coordinates.")
	MaxGroupBytes     = broker("klamm.groups.max.bytes", longFrom(1), "67108864", "The most memory for the members and offsets of one broker's groups.")

	OffsetRetention         = broker("offsets.retention.minutes", duration(Int, time.Minute, 1), "10080", "How long offsets that nobody uses are kept.")
	OffsetRetentionInterval = broker("offsets.retention.check.interval.ms", millis(1), "600000", "How often expired offsets are looked for.")
	OffsetCommitTimeout     = broker("offsets.commit.timeout.ms", intMillis(1), "5000", "How long a commit waits to be replicated.")
	OffsetMetadataBytes     = broker("offset.metadata.max.bytes", intFrom(0), "4096", "The longest metadata of a committed offset.")

	OffsetsTopicPartitions   = broker("offsets.topic.num.partitions", int32From(1), "50", "The partitions of __consumer_offsets, when it is created.")
	OffsetsTopicReplication  = broker("offsets.topic.replication.factor", shortFrom(1), "3", "The replicas of __consumer_offsets; fewer while there are fewer brokers.")
	OffsetsTopicSegmentBytes = broker("offsets.topic.segment.bytes", intFrom(1<<20), "104857600", "segment.bytes of __consumer_offsets, when it is created.")
)

// Transactions.
var (
	MaxTransactionTimeout = broker("transaction.max.timeout.ms", intMillis(1), "900000", "The longest transaction.timeout.ms that a producer may ask for.")
	TransactionalIDExpiry = broker("transactional.id.expiration.ms", intMillis(1), "604800000", "How long an unused transactional id is kept.")
	TransactionCheck      = broker("transaction.abort.timed.out.transaction.cleanup.interval.ms", intMillis(1), "10000",
		"How often transactions that have timed out, and ids that have expired, are looked for.")
	MaxTransactionBytes = broker("klamm.transactions.max.bytes", longFrom(1), "33554432", "The most memory for the transactional ids that one broker coordinates.")

	TransactionsTopicPartitions   = broker("transaction.state.log.num.partitions", int32From(1), "50", "The partitions of __transaction_state, when it is created.")
	TransactionsTopicReplication  = broker("transaction.state.log.replication.factor", shortFrom(1), "3", "The replicas of __transaction_state; fewer while there are fewer brokers.")
	TransactionsTopicMinISR       = broker("transaction.state.log.min.isr", intFrom(1), "2", "min.insync.replicas of __transaction_state, when it is created.")
	TransactionsTopicSegmentBytes = broker("transaction.state.log.segment.bytes", intFrom(1<<20), "104857600", "segment.bytes of __transaction_state, when it is created.")
)
