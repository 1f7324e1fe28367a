// Package api holds the HTTP contract. The server takes its routes, scopes and
// request validation from openapi.yaml, so the two cannot drift apart, and users
// generate clients from it.
//
// Tests hold the document to these rules:
//
//   - A request's schema keeps to the keywords that kin-openapi's built-in
//     validator enforces. A keyword listed in x-left-to-handler is for clients
//     only, where the handler can give a better answer than the validator.
//   - An object describes its members or has additionalProperties, and an enum
//     has a type. Otherwise generators make types that nothing fits, or anything does.
//   - Every body has an example that fits, on its media type or on its schema.
//
// Give a nested object a name of its own, as Go code can hardly fill in an
// anonymous struct. examples/clients has the programs that try generated clients.
package api
