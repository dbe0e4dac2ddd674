package metadata

// Quota is the client quotas of one entity, by their names. Every value is finite.
type Quota map[string]float64
