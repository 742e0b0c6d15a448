package redisproc

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that systems hand to outgoing connections,
// and so does the Cluster bus, which listens 10,000 higher.
const firstPort, portCount = 10000, 10000

// A Port is a loopback TCP port that no other user of this package will take,
// in any process, even while nothing listens on it.
type Port struct {
	// Number is the TCP port number.
	Number int

	// The UDP port of the same number serves as the lock: the system frees it
	// however the process ends.
	lock net.PacketConn
}

// ReservePort picks a free port and holds it until Release.
func ReservePort() (*Port, error) {
	var err error
	for range 100 {
		var port *Port
		if port, err = reserve(firstPort + rand.IntN(portCount)); err == nil {
			return port, nil
		}
	}
	return nil, fmt.Errorf("no free port: %w", err)
}

func reserve(number int) (*Port, error) {
	port := &Port{Number: number}
	var err error
	if port.lock, err = net.ListenPacket("udp", port.Addr()); err != nil {
		return nil, err
	}
	probe, err := net.Listen("tcp", port.Addr())
	if err != nil {
		port.Release()
		return nil, err
	}
	_ = probe.Close()
	return port, nil
}

// Addr returns the port as host:port.
func (p *Port) Addr() string { return net.JoinHostPort(host, strconv.Itoa(p.Number)) }

// Release lets others take the port.
func (p *Port) Release() { _ = p.lock.Close() }
