; The model of node/gate/layers.py: `decide`, and `settle` for what it leaves open.
;
; A policy is a list of rules in the order of the file, and a vocabulary (see tests.lisp).

(in-package "ACL2")
(include-book "tests")

; A rule is (KIND DOMAIN WHEN REQUIRE SPARES-OWNER).
(defund rule-kind (rule) (nth 0 rule))
(defund rule-domain (rule) (nth 1 rule))
(defund rule-when (rule) (nth 2 rule))
(defund rule-require (rule) (nth 3 rule))

(defund spares (rule request vocabulary)
  (and (nth 4 rule) (is "owner" request vocabulary)))

; T where a boundary is crossed or a permit or forbid applies, NIL where not, or :ERROR.
(defund speaks (rule request vocabulary)
  (cond ((not (within (rule-domain rule) request vocabulary)) nil)
        ((not (equal (rule-kind rule) :boundary)) (truth (rule-when rule) request vocabulary))
        ((spares rule request vocabulary) nil)
        (t (branch (truth (rule-when rule) request vocabulary)
                   (branch (truth (rule-require rule) request vocabulary) nil t)
                   nil))))

; What is said by the first rule of this kind that speaks or fails.
(defun first-word (kind rules request vocabulary)
  (and (consp rules)
       (or (and (equal (rule-kind (car rules)) kind) (speaks (car rules) request vocabulary))
           (first-word kind (cdr rules) request vocabulary))))

(defun some-rule-fails (kind rules request vocabulary)
  (and (consp rules)
       (or (and (equal (rule-kind (car rules)) kind)
                (equal (speaks (car rules) request vocabulary) :error))
           (some-rule-fails kind (cdr rules) request vocabulary))))

; Envelopes are (MODEL (PARAMETER LOW HIGH)...) each, where NIL is no bound. A request's use of a model is
; (MODEL (PARAMETER . NUMBER)...), or NIL.
(defun inside (ranges parameters)
  (or (atom ranges)
      (let ((number (cdr (assoc-equal (nth 0 (car ranges)) parameters)))
            (low (nth 1 (car ranges)))
            (high (nth 2 (car ranges))))
        (and (rationalp number)
             (or (not low) (<= low number))
             (or (not high) (<= number high))
             (inside (cdr ranges) parameters)))))

(defund leaves-envelope (request envelopes)
  (let ((use (nth 2 request)))
    (cond ((or (atom use) (atom envelopes)) nil)
          ((not (stringp (car use))) :error)
          (t (not (inside (cdr (assoc-equal (car use) envelopes)) (cdr use)))))))

; :PERMITTED, :OPEN, or what denied the request: :BOUNDARY, :ENVELOPE, :FORBID or :ERROR.
(defund decide (request rules vocabulary envelopes)
  (let ((boundary (first-word :boundary rules request vocabulary))
        (envelope (leaves-envelope request envelopes))
        (forbid (first-word :forbid rules request vocabulary)))
    (cond ((not (readable request vocabulary)) :error)
          (boundary (if (equal boundary :error) :error :boundary))
          (envelope (if (equal envelope :error) :error :envelope))
          (forbid (if (equal forbid :error) :error :forbid))
          ((some-rule-fails :permit rules request vocabulary) :error)
          ((first-word :permit rules request vocabulary) :permitted)
          (t :open))))

; The last layer. The request is judged afresh, and the answer counts only if it is still open.
(defund settle (request rules vocabulary envelopes answer)
  (let ((decision (decide request rules vocabulary envelopes)))
    (cond ((not (equal decision :open)) decision)
          ((equal answer :permit) :permitted)
          (t :refused))))
