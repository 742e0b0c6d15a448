package redistest

import "strings"

// A fleet is the servers of one topology.
type fleet []*Server

// grow adds n servers that start makes.
func (f *fleet) grow(n int, start func() (*Server, error)) error {
	for range n {
		s, err := start()
		if err != nil {
			return err
		}
		*f = append(*f, s)
	}
	return nil
}

func (f *fleet) close() {
	for _, s := range *f {
		s.Close()
	}
}

// await waits until a condition holds for every server.
func (f *fleet) await(what string, holds func(*Server) bool) error {
	for _, s := range *f {
		if err := Await(what+" on "+s.Addr(), func() bool { return holds(s) }); err != nil {
			return err
		}
	}
	return nil
}

// url names every server, so that a client can start while one is down.
func (f *fleet) url(query ...string) string {
	for _, s := range (*f)[1:] {
		query = append(query, "addr="+s.Addr())
	}
	return (*f)[0].URL() + "?" + strings.Join(query, "&")
}
