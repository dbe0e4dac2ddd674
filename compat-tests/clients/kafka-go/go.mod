module github.com/klamm/klamm/compat-tests/clients/kafka-go

go 1.26.8

require (
	github.com/klamm/klamm v0.0.0
	github.com/segmentio/kafka-go v0.4.51
)

require (
	github.com/klauspost/compress v1.21.0 // indirect
	github.com/pierrec/lz4/v4 v4.2.0 // indirect
	github.com/xdg-go/pbkdf2 v1.0.0 // indirect
	github.com/xdg-go/scram v1.1.2 // indirect
	github.com/xdg-go/stringprep v1.0.4 // indirect
	golang.org/x/text v0.45.0 // indirect
)

replace github.com/klamm/klamm => ../../..
