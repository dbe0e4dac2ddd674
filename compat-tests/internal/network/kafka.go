package network

import (
	"encoding/binary"
	"io"
	"regexp"
	"strconv"

	"github.com/klamm/klamm/internal/peer"
)

var brokerName = regexp.MustCompile(peer.ClientID + `-(\d+)`)

// BrokerOrClient is the Caller of a broker's entrance. Another broker names itself in its first request.
func BrokerOrClient(conn io.Reader) (from Node, frame []byte, err error) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return 0, nil, err
	}
	request, err := io.ReadAll(io.LimitReader(conn, int64(size)))
	if name := brokerName.FindSubmatch(request); name != nil {
		id, _ := strconv.Atoi(string(name[1]))
		from = Node(id)
	}
	return from, append(binary.BigEndian.AppendUint32(nil, size), request...), err
}
