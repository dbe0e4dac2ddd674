package config

// How a broker gets into ZooKeeper.
var (
	ZooKeeperTLS      = broker("zookeeper.ssl.client.enable", boolean, "false", "Whether to reach ZooKeeper over TLS.")
	ZooKeeperKeyStore = StoreSettings{
		broker("zookeeper.ssl.keystore.type", storeType, unset, "The key store's format; by default PEM if its name ends in .pem, and else JKS or PKCS12."),
		broker("zookeeper.ssl.keystore.location", text, unset, "The file with the key and certificates that ZooKeeper is shown."),
		broker("zookeeper.ssl.keystore.password", secret, unset, "The password of the key store for ZooKeeper, and of its key."),
	}
	ZooKeeperTrustStore = StoreSettings{
		broker("zookeeper.ssl.truststore.type", storeType, unset, "The trust store's format, with the default of zookeeper.ssl.keystore.type."),
		broker("zookeeper.ssl.truststore.location", text, unset, "The file with the authorities that vouch for ZooKeeper; by default the system's."),
		broker("zookeeper.ssl.truststore.password", secret, unset, "The password of the trust store for ZooKeeper."),
	}
	ZooKeeperOldestTLS   = broker("zookeeper.ssl.protocol", oneOf("TLS", "TLSv1.2", "TLSv1.3"), "TLSv1.2", "The oldest version of TLS for ZooKeeper.")
	ZooKeeperTLSVersions = broker("zookeeper.ssl.enabled.protocols", listOf(oneOf(TLSVersions.choices...)), "TLSv1.2,TLSv1.3", "As ssl.enabled.protocols, for ZooKeeper.")
	ZooKeeperSuites      = broker("zookeeper.ssl.cipher.suites", listOf(text), "", "As ssl.cipher.suites, for ZooKeeper.")
	ZooKeeperVerifyHost  = broker("zookeeper.ssl.endpoint.identification.algorithm", oneOf("HTTPS", ""), "HTTPS", "Empty, it lets ZooKeeper's certificate name any host.")

	ZooKeeperUser     = broker("klamm.zookeeper.username", text, unset, "The user of a digest login to ZooKeeper, in place of the section Client of klamm.jaas.file.")
	ZooKeeperPassword = broker("klamm.zookeeper.password", secret, unset, "The password of klamm.zookeeper.username.")
	ZooKeeperSetACL   = broker("zookeeper.set.acl", boolean, "false",
		"Whether the znodes, old and new, are for the brokers' ZooKeeper user alone. Without a user, they are for the subject of the broker's certificate.")
)
