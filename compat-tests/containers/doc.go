// Package containers tests Klamm in the place of Kafka's container images: with their settings, in its own image, and
// on a volume that Kafka has written.
package containers
