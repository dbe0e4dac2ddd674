// The settings of KafkaJS for TLS and SASL.

import { readFileSync } from "node:fs";

/** @import { Settings } from "./protocol.js" */

/** @param {string | undefined} path */
const read = (path) => path && readFileSync(path, "utf8");

/** @param {Settings} settings */
export function ssl({ ca_file, certificate_file, key_file }) {
  return ca_file !== undefined && { ca: read(ca_file), cert: read(certificate_file), key: read(key_file) };
}

/**
 * @param {Settings} settings
 * @returns {import("kafkajs").SASLOptions | undefined}
 */
export function sasl({ sasl_mechanism, username, password, token }) {
  switch (sasl_mechanism) {
    case "PLAIN":
      return { mechanism: "plain", username, password };
    case "SCRAM-SHA-256":
      return { mechanism: "scram-sha-256", username, password };
    case "SCRAM-SHA-512":
      return { mechanism: "scram-sha-512", username, password };
    case "OAUTHBEARER":
      return { mechanism: "oauthbearer", oauthBearerProvider: async () => ({ value: token }) };
    default:
      return undefined;
  }
}
