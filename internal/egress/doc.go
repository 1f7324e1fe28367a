// Package egress is the only way out to an address that a tenant or a
// workflow chose.
//
// Every request takes the same path, whether or not a connection is pooled:
//
//	parse and normalise the URL   target.go
//	judge its scheme and name     policy.go, rule.go
//	look the name up again        guard.go
//	judge every answer            policy.go, classify.go
//	use a checked address only    client.go, pool.go, proxy.go
//
// The client follows no redirect, reads no proxy variable, decompresses
// nothing and never sends a request twice. No error holds the URL's userinfo,
// path or query, any of which may be a secret.
package egress
