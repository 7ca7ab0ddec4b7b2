// Package fleet holds the types of the operators' API: what is asked, and what is
// answered. The service, the HTTP API, the console and the client all speak in them.
//
// Their JSON is a promise to outside programs. So none of them holds a struct that
// is stored, which must stay free to change; package service converts between the two.
// They share only the names of states with package rollout.
//
// Where a campaign is named by a string, that is its id or its name. A bundle
// is named by its SHA-256, a unique prefix of it, or a unique name or version.
package fleet
