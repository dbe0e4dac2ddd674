//go:build compat

package parity

// differences is the one list of them, in the order of docs/compatibility.md.
var differences = []difference{
	// Features.
	{
		name:  "missing-features",
		kafka: "Has the APIs and features of share and streams groups, delegation tokens and KRaft",
		klamm: "Advertises only the APIs above, and only the features `metadata.version`, `group.version` and `transaction.version`",
		why:   "They are not built. Clients then choose what is there, or fail at once",
		shows: []string{
			"ApiVersions.ApiKeys[*]: present -> absent",
			"ApiVersions.{Supported,Finalized}Features[{eligible.leader.replicas,kraft,share,streams}.version]: present -> absent",
		},
	},
	{
		name:  "older-versions",
		kafka: "Closes the connection on OffsetCommit 1, and on version 0 of CreateTopics, DeleteTopics and DescribeConfigs",
		klamm: "Advertises and serves them",
		why:   "Old clients still send them",
		shows: []string{
			"OffsetCommit: hang-up -> answer", "CreateTopics: hang-up -> answer", "DeleteTopics: hang-up -> answer", "DescribeConfigs: hang-up -> answer",
			"ApiVersions.ApiKeys[OffsetCommit].MinVersion: 2 -> 1", "ApiVersions.ApiKeys[CreateTopics].MinVersion: 2 -> 0",
			"ApiVersions.ApiKeys[{DeleteTopics,DescribeConfigs}].MinVersion: 1 -> 0",
		},
	},
	{
		name:  "old-message-formats",
		kafka: "Closes the connection on Produce 0 to 2, Fetch 0 to 3 and ListOffsets 0",
		klamm: "Serves them, converting to and from message formats 0 and 1. The log holds only format 2",
		why:   "Clients from before Kafka 0.11 know no others",
		shows: []string{
			"Produce: hang-up -> answer", "Fetch: hang-up -> answer", "ListOffsets: hang-up -> answer",
			"ApiVersions.ApiKeys[Fetch].MinVersion: 4 -> 0", "ApiVersions.ApiKeys[ListOffsets].MinVersion: 1 -> 0",
		},
	},
	{
		name:  "any-software-name",
		kafka: "Refuses an ApiVersions request whose software name or version has an unusual character",
		klamm: "Answers it",
		why:   "Nothing depends on the name, and a refusal locks the client out",
		shows: []string{"ApiVersions.ErrorCode: 42 -> 0", "ApiVersions.{ApiKeys,SupportedFeatures,FinalizedFeatures}[*]: absent -> present", "ApiVersions.FinalizedFeaturesEpoch: -1 -> positive"},
	},
	{
		name:  "errors-name-their-cause",
		kafka: "Answers UNKNOWN_SERVER_ERROR to a batch that is shorter than its header, an unknown operation on a setting, and an empty name in DescribeTopicPartitions",
		klamm: "Answers CORRUPT_MESSAGE, INVALID_REQUEST and INVALID_TOPIC_EXCEPTION",
		why:   "The fault is the client's",
		shows: []string{
			"Produce.*.ErrorCode: -1 -> 2", "IncrementalAlterConfigs.*.ErrorCode: -1 -> 42",
			"DescribeTopicPartitions.Topics[?].{ErrorCode: -1 -> 17,AuthorizedOperations: -2147483648 -> 3576}",
		},
	},

	// Topics and records.
	{
		name:  "created-at-once",
		kafka: "Reports a topic as unknown in the Metadata answer that creates it",
		klamm: "Describes it there",
		why:   "It saves a retry, which some clients do not make",
		shows: []string{"Metadata.Topics[*].ErrorCode: 3 -> 0", "Metadata.Topics[*].{Partitions[0]: absent -> present,TopicID: none -> id *}"},
	},
	{
		name:  "internal-topics-do-not-grow",
		kafka: "Adds partitions to `__consumer_offsets`",
		klamm: "Answers INVALID_REQUEST",
		why:   "Groups would move to other partitions, and lose their offsets",
		shows: []string{"CreatePartitions.Topics[__consumer_offsets].ErrorCode: 0 -> 42"},
	},
	{
		name:  "first-batch-is-not-overtaken",
		kafka: "Stores an idempotent producer's second batch though it has just refused the first",
		klamm: "Answers OUT_OF_ORDER_SEQUENCE_NUMBER, on that connection and for two minutes",
		why:   "The first batch could never be stored on a retry",
		shows: []string{"Produce.*.{ErrorCode: 0 -> 45,BaseOffset: 1 -> -1}"},
	},
	{
		name:  "misnumbered-records",
		kafka: "Stores an uncompressed batch whose offset deltas do not count up from 0",
		klamm: "Answers INVALID_RECORD",
		why:   "Consumers would see offsets repeat or go back",
		shows: []string{"Produce.*.{ErrorCode: 0 -> 87,BaseOffset: * -> -1}"},
	},
	{
		name:  "inflate-limit",
		kafka: "Inflates a batch to any size",
		klamm: "Answers MESSAGE_TOO_LARGE above `klamm.batch.max.inflated.bytes`, 128 MiB",
		why:   "A small request must not cost unbounded work",
		shows: []string{"Produce.*.{ErrorCode: 0 -> 10,BaseOffset: 0 -> -1,LogStartOffset: 0 -> -1}"},
	},
	{
		name:  "deleted-records-are-not-found",
		kafka: "Gives the offset of the largest timestamp even if DeleteRecords has removed that record",
		klamm: "Looks only among the records that are left",
		why:   "A fetch from Kafka's answer is out of range",
		shows: []string{"ListOffsets.*.{Offset: 4 -> 5,Offset: 4 -> -1,Timestamp: *,LeaderEpoch: 0 -> -1}"},
	},

	// Groups.
	{
		name:  "patterns-match-at-once",
		kafka: "Matches a consumer's regular expression in the background, and assigns the topics in a later epoch",
		klamm: "Assigns them in the answer to that heartbeat",
		why:   "It saves a heartbeat interval",
		shows: []string{"ConsumerGroupHeartbeat.Assignment.Topics[?]: absent -> present", "ConsumerGroupHeartbeat.MemberEpoch: 3 -> 2"},
	},

	// Quotas.
	{
		name:  "quotas-for-addresses",
		kafka: "Looks up a host name that is given as the `ip` of a quota",
		klamm: "Answers INVALID_REQUEST",
		why:   "A request must not wait for DNS, and each broker could get another answer",
		shows: []string{"AlterClientQuotas.Entries[?].ErrorCode: 0 -> 42"},
	},
	{
		name:  "refused-quotas-change-nothing",
		kafka: "Refuses an entity that AlterClientQuotas names twice, and yet makes the first change",
		klamm: "Makes neither",
		why:   "An error must mean that nothing was changed",
		shows: []string{"DescribeClientQuotas.Entries[?]: present -> absent"},
	},

	// ACLs.
	{
		name:  "malformed-acls",
		kafka: "Meets an ACL that has a filter's values, or an unknown code in an ACL or filter, with UNKNOWN_SERVER_ERROR, a closed connection or an empty list",
		klamm: "Answers INVALID_REQUEST",
		why:   "The fault is the client's",
		shows: []string{"CreateACLs.Results[].ErrorCode: -1 -> 42", "{Create,Describe,Delete}ACLs: hang-up -> answer", "DescribeACLs.ErrorCode: 0 -> 42"},
	},
	{
		name:  "short-acls",
		kafka: "Stores an ACL whose resource name is longer than 1,000 bytes",
		klamm: "Answers INVALID_REQUEST, as for such a principal or host",
		why:   "Every broker holds every ACL in memory",
		shows: []string{"CreateACLs.Results[].ErrorCode: 0 -> 42", "DeleteACLs.Results[].MatchingACLs[?]: present -> absent"},
	},

	// Transactions.
	{
		name:  "busy-ids-wait",
		kafka: "Answers CONCURRENT_TRANSACTIONS while a transactional id's last step is under way",
		klamm: "Holds the request for up to 2 s first",
		why:   "It saves the client's pause before its retry",
		shows: []string{"InitProducerID.{ErrorCode: 51 -> 0,ProducerEpoch: -1 -> 4,ProducerID: none -> id *}"},
	},
	{
		name:  "stale-producers-abort-nothing",
		kafka: "Aborts the open transaction when a producer that was replaced asks InitProducerId to go on, and then fences that producer",
		klamm: "Fences it at once",
		why:   "A producer that was replaced must not disturb its successor",
		shows: []string{"InitProducerID.ErrorCode: 51 -> 90"},
	},
	{
		name:  "transactions-need-a-producer",
		kafka: "Stores a transactional batch whose producer id is -1",
		klamm: "Answers INVALID_PRODUCER_ID_MAPPING",
		why:   "No marker could ever end it",
		shows: []string{"Produce.*.{ErrorCode: 0 -> 49,BaseOffset: 0 -> -1,LogStartOffset: 0 -> -1}"},
	},
	{
		name:     "only-overlapping-aborts",
		kafka:    "May list aborted transactions that begin after the records of a `read_committed` fetch",
		klamm:    "Lists those that overlap them",
		why:      "A consumer has no use for the others",
		shows:    []string{"Fetch.*.HasLaterAborts: true -> false"},
		anywhere: true,
	},
	{
		name:  "late-retries-leave-no-trace",
		kafka: "Answers OUT_OF_ORDER_SEQUENCE_NUMBER to the first batch of a transaction, if a retry from the one before arrived after its marker",
		klamm: "Stores it",
		why:   "It is in order",
		shows: []string{"Produce.*.{ErrorCode: 45 -> 0,BaseOffset: -1 -> 2}"},
	},
	{
		name:  "overruled-offsets-are-stable",
		kafka: "Answers UNSTABLE_OFFSET_COMMIT until a transaction ends, even if a later commit has overruled its offset",
		klamm: "Gives the later offset",
		why:   "That transaction can no longer move it",
		shows: []string{`OffsetFetch.*.{ErrorCode: 88 -> 0,Offset: -1 -> 3,LeaderEpoch: -1 -> 3,Metadata: "" -> "note"}`},
	},

	// Settings.
	{
		name:  "config-resources",
		kafka: "Has settings for loggers and client metrics too",
		klamm: "Has them for topics, brokers and groups, and answers INVALID_REQUEST for the others",
		why:   "They belong to features that are not built",
		shows: []string{"DescribeConfigs.Resources[*].ErrorCode: 0 -> 42", "ListConfigResources.ConfigResources[BROKER_LOGGER 1]: present -> absent"},
	},
	{
		name:  "ignored-group-settings",
		kafka: "Takes the defaults and bounds of a group's `share.*` and `streams.*` settings from the broker's",
		klamm: "Checks only their types, and ignores them",
		why:   "There are no such groups",
		shows: []string{
			"DescribeConfigs.*.Configs[{share,streams}.?].ConfigSynonyms{[group.?]: present -> absent,[{share,streams}.?]: absent -> present}",
			"IncrementalAlterConfigs.Resources[?].ErrorCode: 40 -> 0",
		},
	},
	{
		name:  "broker-settings",
		kafka: "Describes all of its broker settings but the internal ones",
		klamm: "Describes those in [Configuration](configuration.md), its own among them",
		why:   "The others have no effect",
		shows: []string{
			"DescribeConfigs.Resources[1].Configs[?]: present -> absent",
			"DescribeConfigs.Resources[1].Configs[{klamm.?,zookeeper.?,producer.id.expiration.check.interval.ms,super.users,allow.everyone.if.no.acl.found}]: absent -> present",
		},
	},
	{
		name:  "throttle-defaults",
		kafka: "Describes a broker's three replication throttles only while they are set, and with no default",
		klamm: "Always describes them, with their default of no limit",
		why:   "They are settings like any other",
		shows: []string{
			"DescribeConfigs.Resources[1].Configs[{?.replication.throttled.rate,replica.alter.log.dirs.io.max.bytes.per.second}]: absent -> present",
			"DescribeConfigs.Resources[1].Configs[{?.replication.throttled.rate,replica.alter.log.dirs.io.max.bytes.per.second}].ConfigSynonyms{.order: *,[?']: absent -> present}",
		},
	},
	{
		name:  "unclean-for-one-broker",
		kafka: "Accepts `unclean.leader.election.enable` at run time for one broker",
		klamm: "Answers INVALID_CONFIG. It can be set for a topic or for all brokers",
		why:   "Any broker may hold an election, so all must agree",
		shows: []string{"IncrementalAlterConfigs.Resources[1].ErrorCode: 0 -> 40"},
	},
	{
		name:  "own-defaults",
		kafka: "By default has no id, listens on every interface and keeps its data under `/tmp`",
		klamm: "Has id 1, listens on localhost and keeps its data in `klamm-data`",
		why:   "It starts with no settings, open to nobody else, and keeps its data over a reboot",
		shows: []string{
			"DescribeConfigs.Resources[1].Configs[{broker.id,listeners,log.dir,log.dirs}].{,ConfigSynonyms[?].}Value: *",
			"DescribeConfigs.Resources[1].Configs[node.id].ConfigSynonyms{.order,[node.id']}: absent -> *",
		},
	},
	{
		name:  "no-rebalance-delay",
		kafka: "By default a new group waits 3 s for more members",
		klamm: "Without ZooKeeper, `group.initial.rebalance.delay.ms` is 0",
		why:   "A first consumer gets its records at once",
		shows: []string{`DescribeConfigs.*.ConfigSynonyms[group.initial.rebalance.delay.ms'].Value: "3000" -> "0"`},
	},
	{
		name:  "read-only-settings",
		kafka: "Changes its listeners, its cleaner's settings, `group.consumer.assignment.interval.ms` and `producer.id.expiration.ms` while it runs",
		klamm: "Reports them as read-only, and refuses a change",
		why:   "They are read once, at the start",
		shows: []string{
			"DescribeConfigs.*.Configs[{group.consumer.assignment.interval.ms,listeners,listener.security.protocol.map,log.cleaner.backoff.ms,log.cleaner.dedupe.buffer.size,producer.id.expiration.ms}].ReadOnly: false -> true",
			"IncrementalAlterConfigs.Resources[?].ErrorCode: 0 -> 42",
		},
	},
	{
		name:  "read-only-security",
		kafka: "Changes its TLS and SASL settings and its connection limits while it runs",
		klamm: "Reports them as read-only, and refuses a change",
		why:   "They are read at the start. A key store or trust store is read again when its file changes",
		shows: []string{
			"DescribeConfigs.*.Configs[{max.connections?,sasl.enabled.mechanisms,sasl.jaas.config,sasl.mechanism.inter.broker.protocol,ssl.?}].ReadOnly: false -> true",
			"IncrementalAlterConfigs.Resources[?].ErrorCode: 0 -> 42",
		},
	},
	{
		name:  "small-logins",
		kafka: "By default reads a request of 512 KiB before a login",
		klamm: "`sasl.server.max.receive.size` is 64 KiB",
		why:   "A client that nobody knows should cost little memory",
		shows: []string{`DescribeConfigs.*.Configs[sasl.server.max.receive.size].{,ConfigSynonyms[?].}Value: "524288" -> "65536"`},
	},
	{
		name:  "thread-pools",
		kafka: "Lets a thread pool at most halve or double",
		klamm: "Accepts any size that it would accept at the start, and ignores it",
		why:   "It has no thread pools",
		shows: []string{"IncrementalAlterConfigs.Resources[].ErrorCode: 42 -> 0"},
	},
	{
		name:  "meaningless-values",
		kafka: "Accepts `NaN` for `min.cleanable.dirty.ratio`, and a negative `log.flush.interval.ms`",
		klamm: "Refuses them",
		why:   "They mean nothing",
		shows: []string{"IncrementalAlterConfigs.Resources[?].ErrorCode: 0 -> 40", "IncrementalAlterConfigs.Resources[].ErrorCode: 0 -> 42"},
	},
	{
		name:  "min-isr",
		kafka: "Makes `min.insync.replicas` a dynamic setting of the cluster by itself",
		klamm: "Reports it as a default until somebody sets it",
		why:   "The value is the same. Brokers agree on it anyway: the highest that any started with holds",
		shows: []string{
			"*.Configs[min.insync.replicas].Source: {DYNAMIC_DEFAULT_BROKER_CONFIG -> DEFAULT_CONFIG,3 -> 5}",
			"DescribeConfigs.*.Configs[min.insync.replicas].ConfigSynonyms{.order: *,[min.insync.replicas'{,'}]: present -> absent}",
			"DescribeConfigs.*.ConfigSynonyms[min.insync.replicas{,'}].Source: DYNAMIC_DEFAULT_BROKER_CONFIG -> DEFAULT_CONFIG",
			"DescribeConfigs.Resources[].Configs[min.insync.replicas]: present -> absent",
		},
		anywhere: true,
	},
}
