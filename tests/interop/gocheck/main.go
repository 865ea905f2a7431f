// Command gocheck judges notes and proofs with Go's sumdb packages.
//
// It reads a JSON list of cases, and writes a list with, for each, why it was refused or "".
package main

import (
	"encoding/json"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Case claims that the tree signed in Note holds Leaf at Index or, if Old is given, extends that note's.
type Case struct {
	Key, Note, Old string
	Leaf           []byte
	Index          int64
	Proof          []tlog.Hash
}

func open(key, text string) (tree tlog.Tree, err error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return tree, err
	}
	opened, err := note.Open([]byte(text), note.VerifierList(verifier))
	if err != nil {
		return tree, err
	}
	lines := strings.Split(opened.Text, "\n")
	if tree.N, err = strconv.ParseInt(lines[1], 10, 64); err != nil {
		return tree, err
	}
	tree.Hash, err = tlog.ParseHash(lines[2])
	return tree, err
}

func (c Case) check() error {
	tree, err := open(c.Key, c.Note)
	if err != nil {
		return err
	}
	if c.Old == "" {
		return tlog.CheckRecord(c.Proof, tree.N, tree.Hash, c.Index, tlog.RecordHash(c.Leaf))
	}
	old, err := open(c.Key, c.Old)
	if err != nil {
		return err
	}
	return tlog.CheckTree(c.Proof, tree.N, tree.Hash, old.N, old.Hash)
}

func main() {
	var cases []Case
	if err := json.NewDecoder(os.Stdin).Decode(&cases); err != nil {
		log.Fatal(err)
	}
	verdicts := make([]string, len(cases))
	for i, c := range cases {
		if err := c.check(); err != nil {
			verdicts[i] = err.Error()
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(verdicts); err != nil {
		log.Fatal(err)
	}
}
