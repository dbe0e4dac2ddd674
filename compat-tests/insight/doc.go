// Package insight tests what the built binary shows of itself: the console in a browser, the hints, and OTLP.
package insight
