// Floor does the least that a broker must do with a Produce: it reads the frame, checks the batch's CRC, inflates it
// if it is compressed, appends it to a file and answers. It takes every frame of a connection to have the shape of
// the first, and looks at no record.
package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where things are in a batch.
const atCRC, atAttributes, atCodec, atRecordCount, atRecords = 17, 21, 22, 57, 61

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func main() {
	dir, addr := flag.String("data-dir", "", "where to write"), flag.String("listen", "", "where to listen")
	flag.Parse()
	fmt.Fprintln(os.Stderr, run(*dir, *addr))
	os.Exit(1)
}

func run(dir, addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err = errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	fmt.Println("klamm ready on", listener.Addr())
	for {
		socket, err := listener.Accept()
		if err != nil {
			return err
		}
		file, err := os.CreateTemp(dir, "")
		if err == nil {
			err = serve(socket, file)
			_, _ = file.Close(), os.Remove(file.Name()) // as the brokers' topics are deleted
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
}

func serve(socket net.Conn, file *os.File) error {
	in, out := bufio.NewReader(socket), bufio.NewWriter(socket)
	inflater, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	size, err := in.Peek(4)
	if err != nil {
		return err
	}
	frame := make([]byte, 4+binary.BigEndian.Uint32(size))
	var batch, answer, offsetField, inflated []byte
	for offset := uint64(0); err == nil; offset += uint64(binary.BigEndian.Uint32(batch[atRecordCount:])) {
		if _, err = io.ReadFull(in, frame); err == nil && batch == nil {
			batch, answer, offsetField, err = shapeOf(frame)
		}
		if err != nil {
			break
		}
		if crc32.Checksum(batch[atAttributes:], castagnoli) != binary.BigEndian.Uint32(batch[atCRC:]) {
			return errors.New("a batch has the wrong CRC")
		}
		if batch[atCodec]&7 != 0 {
			if inflated, err = inflater.DecodeAll(batch[atRecords:], inflated[:0]); err != nil {
				break
			}
		}
		if _, err = file.Write(batch); err != nil {
			break
		}
		copy(answer[4:8], frame[8:12]) // the correlation id
		binary.BigEndian.PutUint64(offsetField, offset)
		if _, err = out.Write(answer); err == nil && in.Buffered() < len(frame) {
			err = out.Flush()
		}
	}
	return err
}

// shapeOf returns where the batch lies in a frame, an answer to it, and where the offset lies in that.
func shapeOf(frame []byte) (batch, answer, offset []byte, _ error) {
	const version, atClientID, afterOffset = 12, 14, 8 + 8 + 1 + 1 + 1 + 1 + 4 + 1
	req := kmsg.ProduceRequest{Version: version}
	if err := req.ReadFrom(frame[atClientID+int(binary.BigEndian.Uint16(frame[atClientID-2:]))+1:]); err != nil {
		return nil, nil, nil, err
	}
	partitions := []kmsg.ProduceResponseTopicPartition{kmsg.NewProduceResponseTopicPartition()}
	resp := kmsg.ProduceResponse{Version: version, Topics: []kmsg.ProduceResponseTopic{{Topic: req.Topics[0].Topic, Partitions: partitions}}}
	answer = resp.AppendTo(make([]byte, 9))
	binary.BigEndian.PutUint32(answer, uint32(len(answer)-4))
	return req.Topics[0].Partitions[0].Records, answer, answer[len(answer)-afterOffset-8:], nil
}
