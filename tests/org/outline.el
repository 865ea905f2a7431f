;;; outline.el --- Print, as a line of JSON, what Emacs reads in each file named  -*- lexical-binding: t -*-

(require 'org)
(require 'org-element)
(require 'json)

(defun outline-heading (heading)
  (let ((start (org-element-property :begin heading)))
    `((line . ,(line-number-at-pos start))
      (level . ,(org-element-property :level heading))
      (todo . ,(org-element-property :todo-keyword heading))
      (title . ,(org-element-property :raw-value heading))
      (tags . ,(vconcat (org-element-property :tags heading)))
      (id . ,(org-element-property :ID heading)))))

(dolist (file command-line-args-left)
  (with-temp-buffer
    (insert-file-contents file)
    (org-mode)
    (let ((tree (org-element-parse-buffer))
          (kinds (append org-element-all-elements org-element-all-objects)))
      (princ (json-encode
              `((headings . ,(vconcat (org-element-map tree 'headline #'outline-heading)))
                (kinds . ,(vconcat (org-element-map tree kinds #'org-element-type)))
                (variables . ,(or (and (set-auto-mode-1) t)
                                  (let ((case-fold-search t)) (and (search-forward "Local Variables:" nil t) t)))))))
      (terpri))))

(setq command-line-args-left nil)
