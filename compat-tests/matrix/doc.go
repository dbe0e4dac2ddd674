// Package matrix runs "klamm compat" with every driver, and keeps the matrix in docs/compat-suite.md up to date.
// Each driver is a file that calls register. Run it with "make matrix".
package matrix
