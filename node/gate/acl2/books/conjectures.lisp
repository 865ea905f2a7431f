; What it means for a boundary's conjecture to hold or to be vacuous, and the rules by which ACL2 proves
; such things of a given policy, for every request.

(in-package "ACL2")
(include-book "layers")

(defun concerned (rule request vocabulary)
  (and (readable request vocabulary) (within (rule-domain rule) request vocabulary)))

(defun crosses (rule request vocabulary)
  (and (concerned rule request vocabulary) (equal (speaks rule request vocabulary) t)))

(defun passes (rule request vocabulary)
  (and (concerned rule request vocabulary) (not (speaks rule request vocabulary))))

; A conjecture is (IMPLIES HYPOTHESES CONCLUSION). A conclusion that cannot be evaluated counts against it.
(defun refutes (conjecture rule request vocabulary)
  (and (passes rule request vocabulary)
       (equal (truth (nth 1 conjecture) request vocabulary) t)
       (not (equal (truth (nth 2 conjecture) request vocabulary) t))))

; But for the boundary, this request would refute the conjecture.
(defun threatens (conjecture rule request vocabulary)
  (and (concerned rule request vocabulary)
       (equal (truth (nth 1 conjecture) request vocabulary) t)
       (not (truth (nth 2 conjecture) request vocabulary))))

;; Patterns. The definitions stay closed, and what one pattern says of another is worked out on the constants.

(defthm begins-with-nothing (begins nil whole) :hints (("Goal" :in-theory (enable begins))))

(defthm begins-with-less
  (implies (and (begins longer whole) (syntaxp (and (quotep longer) (quotep start))) (begins start longer))
           (begins start whole))
  :hints (("Goal" :in-theory (enable begins))))

(defthm begins-in-one-way
  (implies (and (begins other whole)
                (syntaxp (and (quotep other) (quotep start)))
                (not (begins start other))
                (not (begins other start)))
           (not (begins start whole)))
  :hints (("Goal" :in-theory (enable begins))))

(defthm a-word-of-the-start
  (implies (and (begins start command) (syntaxp (quotep start)) (has-word word start))
           (has-word word command))
  :hints (("Goal" :in-theory (enable begins has-word))))

(defthm a-segment-of-the-start
  (implies (and (begins start path) (syntaxp (quotep start)) (has-segment pattern start))
           (has-segment pattern path))
  :hints (("Goal" :in-theory (enable begins has-segment))))

(defund covers (wide narrow)
  (cond ((open-ended narrow) (and (open-ended wide) (begins (fixed-start wide) (fixed-start narrow))))
        ((open-fronted narrow)
         (and (not (open-ended wide)) (open-fronted wide) (begins (fixed-end wide) (fixed-end narrow))))
        (t (name-matches wide narrow))))

(local (defthm begins-is-transitive
  (implies (and (begins b c) (begins a b)) (begins a c))
  :hints (("Goal" :in-theory (enable begins)))))

(local (defthm a-wider-name
  (implies (and (name-matches narrow name) (covers wide narrow)) (name-matches wide name))
  :hints (("Goal" :in-theory (enable name-matches covers)))))

(defthm a-wider-segment
  (implies (and (has-segment narrow path) (syntaxp (quotep narrow)) (covers wide narrow))
           (has-segment wide path))
  :hints (("Goal" :in-theory (enable has-segment))))

;; Forms. A function is opened wherever the argument that steers it is a constant, and nowhere else.

(defmacro open-on-constant (function argument)
  `(make-event
    (let ((call (cons ',function (formals ',function (w state)))))
      (list 'defthm (packn '(open- ,function))
            (list 'implies '(syntaxp (quotep ,argument)) (list 'equal call (body ',function nil (w state))))
            :hints (list (list "Goal" :expand (list call)))))))

(open-on-constant among choices)
(open-on-constant fits-any patterns)
(open-on-constant is-any names)
(open-on-constant selected selectors)
(open-on-constant all-read facts)
(open-on-constant value-of form)

(in-theory (e/d (truth spares speaks) (among fits-any is-any selected all-read)))

; Each definition that is opened multiplies the cases, and most proofs need few. So a goal is tried with its
; connectives alone, and the next group is opened only where that gets stuck.
(defconst *groups*
  '((read-fact well-typed compare compare-with-patterns fits name-matches is)
    (kind-of)
    (within)
    (readable)))

(defun in-turn (opened groups)
  (declare (xargs :mode :program))
  (and (consp groups)
       (let ((opened (append (car groups) opened)))
         (cons `(and stable-under-simplificationp '(:in-theory (enable ,@opened)))
               (in-turn opened (cdr groups))))))

;; Attempts

(defconst *steps* 2000000) ; for one proof; unlike a time limit, this is the same on every machine

; Makes the claim a theorem of this name if ACL2 can prove it, and otherwise does nothing.
(defmacro attempt (name claim)
  `(with-output :off :all
     (make-event
      '(:or (with-prover-step-limit ,*steps*
              (defthm ,name ,claim
                :hints (("Goal" :do-not-induct t :do-not '(generalize eliminate-destructors fertilize))
                        ,@(in-turn nil *groups*))
                :rule-classes nil))
            (value-triple nil)))))

; The numbers, below this one, of the claims that are theorems.
(defun proved (count world)
  (declare (xargs :mode :program))
  (cond ((zp count) nil)
        ((getpropc (packn (list 'claim- (1- count))) 'theorem nil world)
         (cons (1- count) (proved (1- count) world)))
        (t (proved (1- count) world))))
