; The model of node/gate/values.py: the types of facts, and the tests that compare a value with patterns.
;
; Values arrive in their one spelling. A path is the list of its segments and a command that of its words;
; other text is a string of UTF-8 bytes.

(in-package "ACL2")

(defund begins (start whole)
  (or (atom start)
      (and (consp whole) (equal (car start) (car whole)) (begins (cdr start) (cdr whole)))))

(defund forwards (text) (coerce text 'list))
(defund backwards (text) (revappend (coerce text 'list) nil))

(defun among (value choices)
  (and (consp choices) (or (equal value (car choices)) (among value (cdr choices)))))

(defund kind-of (principal)
  (cond ((among principal '("owner" "system" "stranger")) principal)
        ((begins (forwards "agent:") (forwards principal)) "agent")
        ((begins (forwards "did:") (forwards principal)) "peer")))

; A type is one of these keywords, or the list of a `one-of`'s choices.
(defund well-typed (type value)
  (case type
    (:bool (booleanp value))
    (:int (integerp value))
    ((:str :action :hostname) (stringp value))
    (:principal (and (stringp value) (kind-of value) t))
    ((:path :words) (true-listp value))
    (t (and (stringp value) (among value type)))))

; A pattern is "whole", "start*" or "*end". These give its fixed part, read from its fixed end.
(defund open-ended (pattern) (equal (car (backwards pattern)) #\*))
(defund open-fronted (pattern) (equal (car (forwards pattern)) #\*))
(defund fixed-start (pattern) (butlast (forwards pattern) 1))
(defund fixed-end (pattern) (butlast (backwards pattern) 1))

(defund name-matches (pattern name)
  (cond ((open-ended pattern) (begins (fixed-start pattern) (forwards name)))
        ((open-fronted pattern) (begins (fixed-end pattern) (backwards name)))
        (t (equal name pattern))))

(defund has-segment (pattern path)
  (and (consp path) (or (name-matches pattern (car path)) (has-segment pattern (cdr path)))))

(defund has-word (word command)
  (and (consp command) (or (equal word (car command)) (has-word word (cdr command)))))

(defund fits (test type pattern value)
  (case test
    (one-of (equal value pattern))
    (matches (if (among type '(:action :hostname))
                 (name-matches pattern value)
               (or (equal pattern "*") (equal value pattern))))
    ((under starts) (begins pattern value))
    (has-segment (has-segment pattern value))
    (has-word (has-word pattern value))))

(defun fits-any (test type patterns value)
  (and (consp patterns) (or (fits test type (car patterns) value) (fits-any test type (cdr patterns) value))))
