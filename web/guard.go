package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
)

// readHeaders go with whatever a browser can be sent to.
var readHeaders = http.Header{
	"Content-Security-Policy": {"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
	"Cross-Origin-Resource-Policy": {"same-origin"},
	"X-Content-Type-Options":       {"nosniff"},
	"Referrer-Policy":              {"same-origin"},
	"Cache-Control":                {"no-store"},
}

// guard stands before every route, so no route can forget a check.
type guard struct {
	Options
	secrets      [][sha256.Size]byte
	origins      http.CrossOriginProtection
	health, next http.Handler
}

func newGuard(options Options, health, next http.Handler) *guard {
	g := &guard{Options: options, health: health, next: next}
	for _, secret := range []string{options.Token, options.Password} {
		if secret != "" {
			g.secrets = append(g.secrets, sha256.Sum256([]byte(secret)))
		}
	}
	return g
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Links are relative, so the first page's address must end in a slash.
	if asked, _, _ := strings.Cut(r.RequestURI, "?"); r.URL.Path == "" && !strings.HasSuffix(asked, "/") {
		w.Header().Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	if r = rooted(r); r.URL.Path == "/healthz" && isRead(r) {
		g.health.ServeHTTP(w, r)
		return
	}
	if isRead(r) {
		maps.Copy(w.Header(), readHeaders)
	}
	if refusal := g.check(r); refusal != nil {
		if refusal.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="Ferry", charset="UTF-8"`)
		}
		refuse(w, r, refusal)
		return
	}
	g.next.ServeHTTP(w, r)
}

// rooted gives back the slash that http.StripPrefix takes when its prefix ends in one.
func rooted(r *http.Request) *http.Request {
	if strings.HasPrefix(r.URL.Path, "/") {
		return r
	}
	r = r.Clone(r.Context())
	if r.URL.Path = "/" + r.URL.Path; r.URL.RawPath != "" {
		r.URL.RawPath = "/" + r.URL.RawPath
	}
	return r
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (g *guard) check(r *http.Request) *problem {
	forbid := func(code, message string) *problem {
		return &problem{Status: http.StatusForbidden, Code: code, Message: message}
	}
	switch {
	case !g.knowsHost(r.Host):
		return forbid("foreign_host", fmt.Sprintf("the host %q is not one of this server's allowed hosts", r.Host))
	case g.foreignOrigin(r):
		return forbid("foreign_origin", "requests from other sites are refused")
	case len(g.secrets) == 0 && !g.OwnLogin && !onLoopback(r):
		return forbid("exposed", ErrExposed.Error())
	case len(g.secrets) > 0 && !g.admits(r):
		return &problem{Status: http.StatusUnauthorized, Code: "unauthorized", Message: "log in with the token or the password, under any user name"}
	case g.ReadOnly && !isRead(r):
		return forbid("read_only", "this server is read-only")
	}
	return nil
}

// knowsHost accepts any IP address, since only a name can be rebound.
func (g *guard) knowsHost(host string) bool {
	name := hostname(host)
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return true
	}
	return name != "" && slices.ContainsFunc(g.Hosts, func(allowed string) bool { return allowed == "*" || hostname(allowed) == name })
}

func hostname(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// foreignOrigin holds a read that a script sent to the rule for changes. A link
// from another site sends no Origin, and may be followed.
func (g *guard) foreignOrigin(r *http.Request) bool {
	if r.Header.Get("Origin") != "" && r.Method != http.MethodPost {
		r = r.WithContext(r.Context())
		r.Method = http.MethodPost
	}
	return g.origins.Check(r) != nil
}

func onLoopback(r *http.Request) bool {
	local, overTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return !overTCP || local.IP.IsLoopback()
}

// admits compares digests, so that its time tells nothing of a secret or its length.
func (g *guard) admits(r *http.Request) bool {
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		_, offered, _ = r.BasicAuth()
	}
	digest := sha256.Sum256([]byte(offered))
	return slices.ContainsFunc(g.secrets, func(secret [sha256.Size]byte) bool {
		return subtle.ConstantTimeCompare(secret[:], digest[:]) == 1
	})
}
